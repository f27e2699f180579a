#pragma once

#include <array>
#include <asio_rdma/detail/asio.hpp>
#include <cstddef>
#include <utility>

// clang-format off
#include ASIO_RDMA_ASIO(execution/blocking.hpp)
#include ASIO_RDMA_ASIO(execution/context.hpp)
#include ASIO_RDMA_ASIO(posix/basic_stream_descriptor.hpp)
// clang-format on

namespace asio_rdma::detail {

/// The executor of the engine's own waits: their handlers run on whichever thread the context
/// completes them. A program's executor would not do, since it may be a strand, or end early.
struct ContextExecutor {
  [[nodiscard]] asio::execution_context& query(asio::execution::context_t) const noexcept {
    return *context;
  }
  /// Newer Boosts name this for a wait that ends at once, and then post that wait to the context.
  [[nodiscard]] ContextExecutor require(asio::execution::blocking_t::never_t) const noexcept {
    return *this;
  }
  template <class Function>
  void execute(Function function) const {
    std::move(function)();
  }
  friend bool operator==(const ContextExecutor&, const ContextExecutor&) noexcept = default;

  asio::execution_context* context;
};

using Descriptor = asio::posix::basic_stream_descriptor<ContextExecutor>;

/// Room for one wait in Asio at a time, so that beginning the wait cannot run out of memory.
class WaitMemory {
 public:
  template <class T>
  struct Allocator {
    using value_type = T;

    explicit Allocator(WaitMemory& room) noexcept : memory(&room) {}
    template <class Other>
    Allocator(const Allocator<Other>& other) noexcept : memory(other.memory) {}

    T* allocate(std::size_t /*one*/) const noexcept {
      static_assert(sizeof(T) <= sizeof(WaitMemory));
      return reinterpret_cast<T*>(memory->bytes_.data());
    }
    void deallocate(T* /*wait*/, std::size_t /*one*/) const noexcept {}
    friend bool operator==(const Allocator&, const Allocator&) = default;

    WaitMemory* memory;
  };

  template <class Function>
  struct Handler : Function {
    using allocator_type = Allocator<void>;
    [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator_type(*memory); }

    WaitMemory* memory;
  };

  template <class Function>
  Handler<Function> for_handler(Function function) noexcept {
    return {std::move(function), this};
  }

 private:
  alignas(std::max_align_t) std::array<std::byte, 192> bytes_;
};

}  // namespace asio_rdma::detail
