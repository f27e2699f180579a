#include <asio_rdma/stream_acceptor.hpp>

#include "internals.hpp"
#include "stream/stream_protocol.hpp"

namespace asio_rdma {

std::shared_ptr<const detail::SocketProtocol> StreamAcceptor::protocol() const {
  return std::make_shared<detail::StreamProtocol>(options_);
}

void StreamAcceptor::start_accept(detail::Operation& operation, Stream& peer) {
  acceptor_.start_accept(operation, detail::Internals::socket(peer));
}

}  // namespace asio_rdma
