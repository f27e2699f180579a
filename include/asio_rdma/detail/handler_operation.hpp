#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/detail/node_allocator.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <memory>
#include <new>
#include <tuple>
#include <type_traits>
#include <utility>

namespace asio_rdma::detail {

/// Whether `handler` may be called straight from the thread that polls `io`'s context.
template <class Handler>
bool runs_directly(const Handler& handler, const IoExecutor& io) noexcept {
  using Plain = asio::io_context::executor_type;
  using Own = asio::associated_executor_t<Handler, Plain>;
  if (io.plain_context == nullptr) return false;

  const Plain plain = io.plain_context->get_executor();
  if constexpr (std::same_as<Own, Plain>) {
    return asio::get_associated_executor(handler, plain) == plain;
  } else if constexpr (std::same_as<Own, asio::any_io_executor>) {
    const asio::any_io_executor& own = asio::get_associated_executor(handler, plain);
    return own.target_type() == typeid(Plain) && *own.target<Plain>() == plain;
  } else {
    return false;
  }
}

/// A handler with its arguments.
template <class Handler, class... Results>
struct Upcall {
  void operator()() { std::apply(std::move(handler), std::move(arguments)); }

  Handler handler;
  std::tuple<error_code, Results...> arguments;
};

/// An upcall on the way to its strand.
template <class Call>
struct GatedUpcall : Call {
  void operator()() {
    HandlerGate::Passage::end();
    Call::operator()();
  }
};

namespace hook {

/// Loses to a handler's own hook, and is ambiguous beside Asio's default one.
template <class Function>
std::false_type asio_handler_invoke(Function&, ...);

/// Up to Boost 1.83, this hook is how `strand.wrap` covers the steps of a composed operation.
template <class Handler, class Call>
concept CoversCall = requires(Call& call, Handler* handler) {
  requires !std::same_as<decltype(asio_handler_invoke(call, handler)), std::false_type>;
};

template <class Call>
void invoke(Call& call) {
  if constexpr (CoversCall<decltype(call.handler), Call>) {
    asio_handler_invoke(call, std::addressof(call.handler));
  } else {
    call();
  }
}

}  // namespace hook

/// An upcall on the way to its executor.
template <class Call>
struct DispatchedUpcall {
  using allocator_type = asio::associated_allocator_t<decltype(Call::handler)>;
  [[nodiscard]] allocator_type get_allocator() const noexcept {
    return asio::get_associated_allocator(call.handler);
  }
  void operator()() { hook::invoke(call); }

  Call call;
};

/// Counts as work of `Executor` for as long as it lives.
template <class Executor>
struct TrackedExecutor : asio::executor_work_guard<Executor> {
  using asio::executor_work_guard<Executor>::executor_work_guard;
};

template <class Executor>
requires asio::execution::is_executor<Executor>::value  //
    struct TrackedExecutor<Executor> {
  explicit TrackedExecutor(const Executor& plain)
      : executor(asio::prefer(plain, asio::execution::outstanding_work_t::tracked)) {}
  [[nodiscard]] const auto& get_executor() const noexcept { return executor; }

  std::decay_t<typename asio::prefer_result<const Executor&,
                                            asio::execution::outstanding_work_t::tracked_t>::type>
      executor;
};

template <std::size_t Count>
using Fixed = std::integral_constant<std::size_t, Count>;

/// An operation of type `Base` with its handler, in one block. Its buffers, if any, follow it.
/// `Count` holds their number: `std::size_t`, or `Fixed`, which makes the block's size a constant.
template <class Base, class Handler, class Count, class... Results>
class HandlerOperation final : public Base {
 public:
  template <class Given>
  static HandlerOperation& make(Given&& handler, const IoExecutor& io, Count segment_count = {}) {
    const auto allocator = asio::get_associated_allocator(handler);
    void* node = Nodes<>::allocate(allocator, size_with(segment_count));
    try {
      return *::new (node) HandlerOperation(std::forward<Given>(handler), io, segment_count);
    } catch (...) {
      Nodes<>::deallocate(allocator, node, size_with(segment_count));
      throw;
    }
  }

  [[nodiscard]] asio::mutable_buffer* segment_storage() noexcept {
    return reinterpret_cast<asio::mutable_buffer*>(this + 1);
  }

 private:
  using Executor = asio::associated_executor_t<Handler, asio::any_io_executor>;
  using Work = TrackedExecutor<Executor>;
  using Call = Upcall<Handler, Results...>;
  template <class Self = HandlerOperation>
  using Nodes = NodeAllocator<asio::associated_allocator_t<Handler>, alignof(Self)>;

  static std::size_t size_with(Count segment_count) noexcept {
    return sizeof(HandlerOperation) + segment_count * sizeof(asio::mutable_buffer);
  }

  template <class Given>
  HandlerOperation(Given&& handler, const IoExecutor& io, Count segment_count)
      : handler_(std::forward<Given>(handler)), segment_count_(segment_count) {
    this->finish = &HandlerOperation::end_directly;
    this->slot = asio::get_associated_cancellation_slot(handler_);
    if (!runs_directly(handler_, io)) {
      std::construct_at(&work_, asio::get_associated_executor(handler_, io.executor));
      this->finish = &HandlerOperation::end_on_executor;
    }
  }
  ~HandlerOperation() {}

  static void end_directly(Operation& operation, HandlerGate* gate) {
    auto& self = static_cast<HandlerOperation&>(operation);
    if (gate == nullptr) return static_cast<void>(self.release());
    if constexpr (hook::CoversCall<Handler, GatedUpcall<Call>>) {
      const HandlerGate::Passage passage(*gate);
      GatedUpcall<Call> call{self.release()};
      hook::invoke(call);
    } else {
      gate->open();
      self.release()();
    }
  }

  static void end_on_executor(Operation& operation, HandlerGate* gate) {
    auto& self = static_cast<HandlerOperation&>(operation);
    const Work work(std::move(self.work_));
    std::destroy_at(&self.work_);
    if (gate == nullptr) return static_cast<void>(self.release());
    const HandlerGate::Passage passage(*gate);
    asio::dispatch(work.get_executor(), DispatchedUpcall<GatedUpcall<Call>>{{self.release()}});
  }

  /// The handler moves out first, since it may own the memory that this lies in.
  Call release() {
    const auto allocator = asio::get_associated_allocator(handler_);
    const std::size_t size = size_with(segment_count_);
    Call call{std::move(handler_), {this->error, take_result<Results>()...}};
    this->~HandlerOperation();
    Nodes<>::deallocate(allocator, this, size);
    return call;
  }

  template <class Result>
  Result take_result() {
    return static_cast<Result>(std::move(this->result));
  }

  Handler handler_;
  [[no_unique_address]] Count segment_count_;
  /// Only for `end_on_executor`. Otherwise the engine's own work keeps the context running.
  union {
    Work work_;
  };
};

}  // namespace asio_rdma::detail
