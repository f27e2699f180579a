#include <algorithm>
#include <asio_rdma/stream.hpp>
#include <limits>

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

/// As with `tcp::socket`, the end of the connection is news for the next read or write to tell.
void finish_wait(detail::Operation& operation, detail::HandlerGate* gate) {
  const error_code error = operation.error;
  if (error == asio::error::eof || error == asio::error::broken_pipe ||
      error == asio::error::connection_reset) {
    operation.error.clear();
  }
  static_cast<detail::Wait&>(operation).call_handler(operation, gate);
}

template <class Option>
bool names(detail::OptionName name) noexcept {
  return name == detail::name_of_option(Option());
}

int as_option(std::size_t size) noexcept {
  return static_cast<int>(std::min<std::size_t>(size, std::numeric_limits<int>::max()));
}

}  // namespace

void Stream::start_connect(detail::Operation& operation, const detail::Destination& server) {
  socket_.start_connect(operation, server,
                        [this] { return std::make_shared<detail::StreamProtocol>(options_); });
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

void Stream::start_connect_to_any(detail::OperationWith<Endpoint>& operation,
                                  const detail::Destination& server) {
  socket_.start_connect_to_any(
      operation, server, [this] { return std::make_shared<detail::StreamProtocol>(options_); });
}

void Stream::start_wait(detail::Wait& operation, wait_type what) {
  operation.call_handler = std::exchange(operation.finish, finish_wait);
  operation.kind = detail::OperationKind::read;
  if (what == wait_read) return socket_.start_read(operation);
  if (what == wait_write) return socket_.start_write(operation);
  operation.error = asio::error::operation_not_supported;
  socket_.complete_at_once(operation);
}

error_code Stream::set_bytes_of(detail::OptionName name, asio::const_buffer value) {
  if (const error_code error = socket_.set_option(name, value)) return error;
  int number = 0;
  asio::buffer_copy(asio::buffer(&number, sizeof number), value);
  const auto size = static_cast<std::size_t>(std::max(number, 0));
  if (names<receive_buffer_size>(name)) options_.receive_buffer_size = size;
  if (names<send_buffer_size>(name)) options_.send_buffer_size = size;
  if (names<keep_alive>(name) && (number != 0) != (options_.keepalive.count() > 0)) {
    options_.keepalive = number != 0 ? StreamOptions().keepalive : clock_type::duration();
  }
  return {};
}

error_code Stream::get_bytes_of(detail::OptionName name,
                                asio::mutable_buffer& value) const noexcept {
  int unset = names<protocol_type::no_delay>(name) ? 1 : 0;
  if (names<keep_alive>(name)) unset = options_.keepalive.count() > 0 ? 1 : 0;
  if (names<receive_buffer_size>(name)) unset = as_option(options_.receive_buffer_size);
  if (names<send_buffer_size>(name)) unset = as_option(options_.send_buffer_size);
  return socket_.get_option(name, value, unset);
}

}  // namespace asio_rdma
