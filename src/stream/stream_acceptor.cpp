#include <asio_rdma/stream_acceptor.hpp>

#include "internals.hpp"
#include "stream/stream_protocol.hpp"

namespace asio_rdma {

void StreamAcceptor::start_listening(const Endpoint& endpoint) {
  acceptor_.listen(endpoint, std::make_shared<detail::StreamProtocol>(options_));
}

void StreamAcceptor::start_accept(detail::Operation& operation, Stream& peer, Endpoint* remote) {
  acceptor_.start_accept(operation, detail::Internals::socket(peer), remote);
}

}  // namespace asio_rdma
