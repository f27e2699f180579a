#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <concepts>
#include <type_traits>

namespace asio_rdma::detail {

template <class T>
concept Context = std::derived_from<std::remove_cvref_t<T>, asio::execution_context>;

template <class T>
concept ExecutorOrContext =
    Context<T> || asio::execution::is_executor<std::remove_cvref_t<T>>::value;

template <ExecutorOrContext T>
asio::any_io_executor executor_of(T& source) {
  if constexpr (Context<T>) {
    return source.get_executor();
  } else {
    return source;
  }
}

/// An I/O object's executor, with the answer to a question that is too slow to ask each operation.
struct IoExecutor {
  /// The system executor, so that even an empty object has somewhere to report an error.
  IoExecutor() noexcept : IoExecutor(LibraryMustBeBuiltAlike()) {}
  explicit IoExecutor(LibraryMustBeBuiltAlike) noexcept;
  explicit IoExecutor(asio::any_io_executor any, LibraryMustBeBuiltAlike = {}) noexcept;

  // No moves: a moved-from I/O object keeps its executor.
  IoExecutor(const IoExecutor&) noexcept = default;
  IoExecutor& operator=(const IoExecutor&) noexcept = default;
  ~IoExecutor() = default;

  asio::any_io_executor executor;
  /// Set if `executor` is this context's own: no strand, no adaptor.
  asio::io_context* plain_context = nullptr;
};

}  // namespace asio_rdma::detail
