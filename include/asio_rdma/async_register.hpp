#pragma once

#include <asio_rdma/detail/initiate.hpp>
#include <asio_rdma/memory_region.hpp>
#include <concepts>
#include <type_traits>

namespace asio_rdma {

namespace detail {

struct RegionOrder {
  ProtectionDomain domain;
  asio::mutable_buffer memory;
  bool is_writable = false;
  Access access = Access::local;
};

void start_registering(const IoExecutor& io, OperationWith<MemoryRegion>& operation,
                       const RegionOrder& order);

}  // namespace detail

/// Makes a `MemoryRegion` on one of the library's threads, so that a large registration does not
/// hold up the context. `domain`, `memory` and `access` are as for the region's constructors.
///
/// @par Completion
/// `void(error_code, MemoryRegion)`. `memory` must stay valid from now on.
/// `error::locked_memory_limit` or `error::device_limit` if there is no room, and
/// `invalid_argument` for an access that writes to a `const_buffer`.
/// @par Cancellation
/// Total while it waits for a thread; once begun, it runs to its end. The context's destructor
/// waits for that too.
template <detail::ExecutorOrContext Executor, std::convertible_to<asio::const_buffer> Buffer,
          detail::TokenFor<MemoryRegion> Token = asio::deferred_t>
auto async_register(Executor&& executor, const ProtectionDomain& domain, const Buffer& memory,
                    Access access, Token&& token = {}) {
  using Operation = detail::OperationWith<MemoryRegion>;
  const detail::IoExecutor io(detail::executor_of(executor));
  const detail::RegionOrder order{domain, detail::as_segment(memory),
                                  std::convertible_to<Buffer, asio::mutable_buffer>, access};
  return detail::initiate_detached<Operation, MemoryRegion>(
      io, std::forward<Token>(token),
      [io, order](Operation& operation) { detail::start_registering(io, operation, order); });
}

/// With `Access::local`, or `Access::local_read` for a `const_buffer`.
template <detail::ExecutorOrContext Executor, std::convertible_to<asio::const_buffer> Buffer,
          detail::TokenFor<MemoryRegion> Token = asio::deferred_t>
requires(!std::same_as<std::remove_cvref_t<Token>, Access>)  //
    auto async_register(Executor&& executor, const ProtectionDomain& domain, const Buffer& memory,
                        Token&& token = {}) {
  const Access access =
      std::convertible_to<Buffer, asio::mutable_buffer> ? Access::local : Access::local_read;
  return async_register(executor, domain, memory, access, std::forward<Token>(token));
}

}  // namespace asio_rdma
