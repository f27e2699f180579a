#pragma once

/// @file
/// For porting a program from TCP. It is not part of asio_rdma.hpp, since programs have a `tcp` of
/// their own.

#include <asio_rdma/iostream.hpp>
#include <asio_rdma/stream.hpp>
#include <asio_rdma/stream_acceptor.hpp>
#include <concepts>
#include <utility>

namespace asio_rdma {

/// Stands in for `boost::asio::ip::tcp`, to and from which it converts: write
/// `using tcp = asio_rdma::tcp;`.
struct tcp : asio::ip::tcp {  // NOLINT(readability-identifier-naming)
  using socket = Stream;
  using acceptor = StreamAcceptor;
  using iostream = IoStream;

  tcp(const asio::ip::tcp& protocol) noexcept : asio::ip::tcp(protocol) {}
};

/// In place of `asio::connect`, which takes only Asio's own sockets. It has the forms of
/// `Stream::connect` for several endpoints: a sequence or two iterators, perhaps a condition, and
/// perhaps an `error_code&`.
template <std::derived_from<Stream> AnyStream, class Endpoints, class... Rest>
requires detail::EndpointSequence<Endpoints> || detail::EndpointIterator<Endpoints>  //
auto connect(AnyStream& stream, const Endpoints& endpoints, Rest&&... rest) {
  Stream& plain = stream;
  if constexpr (requires { plain.connect(endpoints, std::forward<Rest>(rest)...); }) {
    return plain.connect(endpoints, std::forward<Rest>(rest)...);
  } else {
    // A resolver's iterator that stands alone ends at the default one.
    return plain.connect(endpoints, Endpoints(), std::forward<Rest>(rest)...);
  }
}

/// In place of `asio::async_connect`, with the same forms and a token last.
///
/// @par Completion
/// `void(error_code, Endpoint)` for a sequence, and `void(error_code, Iterator)` for iterators,
/// with the errors of `Stream::async_connect`.
/// @par Cancellation
/// Terminal and partial: the server may have seen the request.
template <std::derived_from<Stream> AnyStream, class Endpoints, class... Rest>
requires detail::EndpointSequence<Endpoints> || detail::EndpointIterator<Endpoints>  //
auto async_connect(AnyStream& stream, const Endpoints& endpoints, Rest&&... rest) {
  if constexpr (detail::EndpointSequence<Endpoints> ||
                (std::same_as<std::remove_cvref_t<Rest>, Endpoints> || ...)) {
    return stream.async_connect(endpoints, std::forward<Rest>(rest)...);
  } else {
    return stream.async_connect(endpoints, Endpoints(), std::forward<Rest>(rest)...);
  }
}

}  // namespace asio_rdma
