#pragma once

/// @file
/// What `beast::websocket::stream` needs to run on a `Stream`. Beast's HTTP needs none of it.

#include <array>
#include <asio_rdma/stream.hpp>
#include <boost/asio/compose.hpp>
#include <boost/beast/core/role.hpp>
#include <boost/beast/websocket/teardown.hpp>
#include <memory>

namespace asio_rdma {

namespace detail {

/// As over TCP, the server ends its direction first, and each end reads on until the other has.
class Teardown {
 public:
  Teardown(boost::beast::role_type role, Stream& stream) : role_(role), stream_(stream) {}

  void run(error_code& error) {
    begin();
    do {
      stream_.read_some(asio::buffer(*scratch_), error);
    } while (!error);
    error = end(error);
  }

  template <class Self>
  void operator()(Self& self) {
    begin();
    read(self);
  }

  template <class Self>
  void operator()(Self& self, error_code error, std::size_t /*size*/) {
    if (!error) return read(self);
    self.complete(end(error));
  }

 private:
  using Scratch = std::array<char, 2048>;

  void begin() {
    error_code ignored;  // The read reports it.
    if (role_ == boost::beast::role_type::server) stream_.shutdown(Stream::shutdown_send, ignored);
  }
  error_code end(error_code of_read) noexcept {
    stream_.close();
    return of_read == asio::error::eof ? error_code() : of_read;
  }

  template <class Self>
  void read(Self& self) {
    const asio::mutable_buffer buffer = asio::buffer(*scratch_);
    stream_.async_read_some(buffer, std::move(self));
  }

  boost::beast::role_type role_;
  Stream& stream_;
  std::unique_ptr<Scratch> scratch_ = std::make_unique<Scratch>();
};

}  // namespace detail

/// Ends the stream after WebSocket's closing handshake. Beast calls it.
///
/// @par Completion
/// `void(error_code)`: success once the peer has ended its direction, otherwise the read's error.
/// @par Cancellation
/// Terminal: the stream is closed.
template <class Handler>
void async_teardown(boost::beast::role_type role, Stream& stream, Handler&& handler) {
  std::decay_t<Handler> owned(std::forward<Handler>(handler));
  asio::async_compose<std::decay_t<Handler>, void(error_code)>(detail::Teardown(role, stream),
                                                               owned, stream);
}

/// The blocking form.
inline void teardown(boost::beast::role_type role, Stream& stream, error_code& error) {
  detail::Teardown(role, stream).run(error);
}

/// What `beast::close_socket` calls, as Beast's timeouts do.
inline void beast_close_socket(Stream& stream) noexcept { stream.close(); }

// Beast's fallbacks would be a better match for a rebound stream than the three above.
namespace detail {

template <class Executor, class Handler>
void async_teardown(boost::beast::role_type role, ReboundStream<Stream, Executor>& stream,
                    Handler&& handler) {
  asio_rdma::async_teardown(role, static_cast<Stream&>(stream), std::forward<Handler>(handler));
}

template <class Executor>
void teardown(boost::beast::role_type role, ReboundStream<Stream, Executor>& stream,
              error_code& error) {
  asio_rdma::teardown(role, static_cast<Stream&>(stream), error);
}

template <class Executor>
void beast_close_socket(ReboundStream<Stream, Executor>& stream) noexcept {
  stream.close();
}

}  // namespace detail

}  // namespace asio_rdma
