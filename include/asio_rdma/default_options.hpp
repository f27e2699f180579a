#pragma once

#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/message_options.hpp>
#include <asio_rdma/stream_options.hpp>

namespace asio_rdma {

namespace detail {

void set_default_options(const asio::any_io_executor& executor, const StreamOptions& options);
void set_default_options(const asio::any_io_executor& executor, const MessageOptions& options);

void load_defaults(const asio::any_io_executor& executor, StreamOptions& options) noexcept;
void load_defaults(const asio::any_io_executor& executor, MessageOptions& options) noexcept;
inline void load_defaults(const asio::any_io_executor&, ConnectionOptions&) noexcept {}

}  // namespace detail

/// Sets the options of the context's streams and stream acceptors that are constructed without any
/// from now on, as other people's code does. Any thread may call it.
template <detail::ExecutorOrContext Context>
void set_default_options(Context&& context, const StreamOptions& options) {
  detail::set_default_options(detail::executor_of(context), options);
}

/// The same for message sockets and their acceptors.
template <detail::ExecutorOrContext Context>
void set_default_options(Context&& context, const MessageOptions& options) {
  detail::set_default_options(detail::executor_of(context), options);
}

}  // namespace asio_rdma
