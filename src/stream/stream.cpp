#include <asio_rdma/stream.hpp>

#include "memory/adopted_memory.hpp"
#include "stream/stream_protocol.hpp"

namespace asio_rdma {
namespace {

/// Whether it has no bytes to move, or none that a stream can, since a stream copies them all.
bool ends_at_once(detail::Transfer& operation) noexcept {
  if (!detail::AdoptedMemory::overlaps(operation.segments)) [[likely]]
    return operation.size == 0;
  operation.error = error::adopted_memory;
  return true;
}

}  // namespace

void Stream::start_connect(detail::Operation& operation, const detail::Destination& server) {
  socket_.start_connect(operation, server, std::make_shared<detail::StreamProtocol>(options_));
}

// ssl::stream posts by an empty read, even while a real one is pending.
void Stream::start_read(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::read;
  ends_at_once(operation) ? socket_.complete_at_once(operation) : socket_.start_read(operation);
}

void Stream::start_write(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::write;
  ends_at_once(operation) ? socket_.complete_at_once(operation) : socket_.start_write(operation);
}

}  // namespace asio_rdma
