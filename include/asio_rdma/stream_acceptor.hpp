#pragma once

#include <asio_rdma/acceptor.hpp>
#include <asio_rdma/stream.hpp>

namespace asio_rdma {

/// Listens for `Stream`s, in place of a `tcp::acceptor`.
///
/// With `StreamOptions::fallback` it serves TCP clients too, on the same port.
class StreamAcceptor : public BasicAcceptor<StreamAcceptor, Stream, StreamOptions> {
 public:
  using BasicAcceptor::BasicAcceptor;
};

}  // namespace asio_rdma
