#include "stream/tcp_stream.hpp"

namespace asio_rdma::detail {

[[gnu::flatten]] void TcpStream::advance() {
  if (is_closed_) {
    if (!only_closes_descriptor()) discard();
    return linger();
  }
  if (socket().writes.has_waiting()) serve_writes();
  if (socket().reads.has_waiting()) serve_reads();
  const bool is_writing = socket().writes.has_waiting();
  // The peer may have to finish its own write before it reads ours.
  if (drops_arrivals_ && is_writing) discard();
  wait_for(drops_arrivals_ ? is_writing : socket().reads.has_waiting(), is_writing);
}

// An operation without bytes is an async_wait.
void TcpStream::serve_reads() {
  PendingTransfers& reads = socket().reads;
  if (drops_arrivals_) return reads.complete_waiting(asio::error::eof);
  while (reads.has_waiting()) {
    Transfer& operation = reads.front();
    if (operation.size != 0) {
      operation.result =
          receive(operation.segments, operation.cursor, longest_call, operation.flags & MSG_PEEK);
    }
    if (receive_error()) return reads.complete_waiting(receive_error());
    if (operation.size != 0 ? operation.result == 0 : !tcp_socket()->is_readable()) return;
    if ((operation.flags & MSG_PEEK) == 0) statistics_.bytes_received += operation.result;
    reads.complete_front();
  }
}

void TcpStream::serve_writes() {
  PendingTransfers& writes = socket().writes;
  while (writes.has_waiting()) {
    Transfer& operation = writes.front();
    if (operation.size != 0) operation.result = send(operation.segments, operation.cursor);
    if (send_error()) return writes.complete_waiting(send_error());
    if (operation.size != 0 ? operation.result == 0 : !tcp_socket()->is_writable()) return;
    statistics_.bytes_sent += operation.result;
    writes.complete_front();
  }
}

void TcpStream::shut_down(asio::socket_base::shutdown_type what) {
  if (what != asio::socket_base::shutdown_send) drops_arrivals_ = true;
  if (what != asio::socket_base::shutdown_receive) shut_down_sending();
}

void TcpStream::close() {
  socket().reads.complete_waiting(asio::error::operation_aborted);
  socket().writes.complete_waiting(asio::error::operation_aborted);
  TcpCarrier::close();
  is_closed_ = true;
}

std::size_t TcpStream::available() const noexcept {
  return has_ended() || drops_arrivals_ ? 0 : tcp_socket()->unread_bytes();
}

Statistics TcpStream::statistics() const noexcept {
  Statistics now = statistics_;
  now.bytes_copied = now.bytes_sent + now.bytes_received;
  now.send_stalls = send_stalls();
  return now;
}

}  // namespace asio_rdma::detail
