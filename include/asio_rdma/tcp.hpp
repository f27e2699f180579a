#pragma once

/// @file
/// For porting a program from TCP. It is not part of asio_rdma.hpp, since programs have a `tcp` of
/// their own.

#include <asio_rdma/stream.hpp>
#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <concepts>
#include <utility>

namespace asio_rdma {

/// Stands in for `boost::asio::ip::tcp`: write `using tcp = asio_rdma::tcp;`.
struct tcp {  // NOLINT(readability-identifier-naming)
  using socket = Stream;
  using acceptor = StreamAcceptor;
  using endpoint = asio::ip::tcp::endpoint;
  using resolver = asio::ip::tcp::resolver;
  using no_delay = asio::ip::tcp::no_delay;

  static asio::ip::tcp v4() noexcept { return asio::ip::tcp::v4(); }
  static asio::ip::tcp v6() noexcept { return asio::ip::tcp::v6(); }
};

/// In place of `asio::async_connect`, which takes only Asio's own sockets. It is
/// `stream.async_connect(endpoints)`.
///
/// @par Completion
/// `void(error_code, Endpoint)`, with the errors of `Stream::async_connect`.
/// @par Cancellation
/// Terminal and partial: the server may have seen the request.
template <std::derived_from<Stream> AnyStream, detail::EndpointSequence Endpoints,
          class Token = detail::DefaultToken<typename AnyStream::executor_type>>
auto async_connect(AnyStream& stream, const Endpoints& endpoints, Token&& token = {}) {
  return stream.async_connect(endpoints, std::forward<Token>(token));
}

}  // namespace asio_rdma
