#pragma once

#include <asio_rdma/memory_region.hpp>
#include <cstddef>
#include <memory>
#include <memory_resource>

namespace asio_rdma {

/// Registered memory for `std::pmr` containers. Whatever comes from it moves without a copy on the
/// connections of its domain.
///
/// It registers slabs of about 1 MiB, or of a larger request's size, as they are needed and on the
/// thread that allocates. What is freed stays registered and is used again, without being zeroed.
///
/// `allocate` throws `std::bad_alloc` at the heap's limit, and when registering fails. `what()`
/// gives the cause, and the heap stays usable.
/// @par Threads
/// Safe to use from any thread.
class RegisteredHeap final : public std::pmr::memory_resource {
 public:
  /// Pins nothing yet, and never more than `limit` bytes. Throws if `domain` is empty.
  RegisteredHeap(const ProtectionDomain& domain, std::size_t limit, Access access = Access::local);
  RegisteredHeap(const RegisteredHeap&) = delete;
  RegisteredHeap& operator=(const RegisteredHeap&) = delete;

  /// Releases all its memory, so it must outlive the containers and operations that use any.
  ~RegisteredHeap() override;

  /// The size of its slabs, in use or not.
  [[nodiscard]] std::size_t pinned_bytes() const noexcept;

  /// What a peer needs to reach `part` of an allocation, or `error::out_of_bounds`.
  ///
  /// The key reaches the whole slab, with the other allocations in it.
  [[nodiscard]] RemoteBuffer remote(asio::const_buffer part) const;
  [[nodiscard]] RemoteBuffer remote(asio::const_buffer part, error_code& error) const;

 private:
  struct State;

  void* do_allocate(std::size_t size, std::size_t alignment) override;
  void do_deallocate(void* address, std::size_t size, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override;

  std::unique_ptr<State> state_;
};

}  // namespace asio_rdma
