#include <asio_rdma/stream.hpp>

#include "stream/stream_protocol.hpp"

namespace asio_rdma {

void Stream::start_connect(detail::Operation& operation, const detail::Destination& server) {
  socket_.start_connect(operation, server, std::make_shared<detail::StreamProtocol>(options_));
}

// ssl::stream posts by an empty read, even while a real one is pending.
void Stream::start_read(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::read;
  operation.size == 0 ? socket_.complete_at_once(operation) : socket_.start_read(operation);
}

void Stream::start_write(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::write;
  operation.size == 0 ? socket_.complete_at_once(operation) : socket_.start_write(operation);
}

}  // namespace asio_rdma
