#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/detail/node_allocator.hpp>
#include <boost/asio/post.hpp>
#include <utility>

namespace asio_rdma::detail {

template <class T>
struct NodeCacheAllocator {
  using value_type = T;

  NodeCacheAllocator() noexcept = default;
  template <class Other>
  NodeCacheAllocator(const NodeCacheAllocator<Other>& /*other*/) noexcept {}

  T* allocate(std::size_t count) { return static_cast<T*>(allocate_node(count * sizeof(T))); }
  void deallocate(T* node, std::size_t count) noexcept { free_node(node, count * sizeof(T)); }

  friend bool operator==(const NodeCacheAllocator&, const NodeCacheAllocator&) = default;
};

/// One of the library's own handlers. Asio's recycler keeps too few blocks to serve them all.
template <class Function>
struct OwnHandler : Function {
  using allocator_type = NodeCacheAllocator<void>;
  [[nodiscard]] allocator_type get_allocator() const noexcept { return {}; }
};

template <class Function>
OwnHandler<Function> own_handler(Function function) {
  return {std::move(function)};
}

/// Avoids `any_io_executor` where it can, which is slower and drops the allocator.
template <class Function>
void post_own(const IoExecutor& io, Function function) {
  if (io.plain_context == nullptr) return asio::post(io.executor, std::move(function));
  asio::post(io.plain_context->get_executor(), own_handler(std::move(function)));
}

}  // namespace asio_rdma::detail
