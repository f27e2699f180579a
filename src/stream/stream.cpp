#include <algorithm>
#include <asio_rdma/stream.hpp>
#include <limits>

#include "memory/adopted_memory.hpp"
#include "socket/socket_acceptor.hpp"
#include "socket/socket_state.hpp"
#include "stream/stream_factory.hpp"

namespace asio_rdma {
namespace {

/// Whether it has no bytes to move, or none that a stream can, since a stream copies them all.
bool ends_at_once(detail::Transfer& operation) noexcept {
  if (!detail::AdoptedMemory::overlaps(operation.segments)) [[likely]]
    return operation.size == 0;
  operation.error = error::adopted_memory;
  return true;
}

/// As with `tcp::socket`, the end of the connection is for the next read or write to report.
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

detail::SharedAcceptor detail::listen(const IoExecutor& io, const Endpoint& local,
                                      const StreamOptions& options) {
  return listen_for_sockets(io, local, std::make_shared<StreamFactory>(options));
}

std::shared_ptr<const detail::CarrierFactory> Stream::make_factory() const {
  return std::make_shared<detail::StreamFactory>(options_);
}

// ssl::stream posts by an empty read, even while a real one is pending.
void Stream::start_read_some(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::read;
  ends_at_once(operation) ? complete_at_once(operation) : start_read(operation);
}

void Stream::start_write_some(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::write;
  ends_at_once(operation) ? complete_at_once(operation) : start_write(operation);
}

void Stream::start_wait(detail::Wait& operation, wait_type what) {
  operation.call_handler = std::exchange(operation.finish, finish_wait);
  operation.kind = detail::OperationKind::read;
  if (what == wait_read) return start_read(operation);
  if (what == wait_write) return start_write(operation);
  operation.error = asio::error::operation_not_supported;
  complete_at_once(operation);
}

std::size_t Stream::available() const {
  std::size_t bytes = 0;
  detail::throw_error_of("available", [&](error_code& error) { bytes = available(error); });
  return bytes;
}

std::size_t Stream::available(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return detail::locked(state_, [](detail::SocketState& state) -> std::size_t {
    if (!state.is_open() || state.carrier() == nullptr) return 0;
    state.carrier()->poll();
    return state.carrier()->available();
  });
}

error_code Stream::set_bytes_of(detail::OptionName name, asio::const_buffer value) {
  error_code error = socket_options_.set(name, value);
  detail::locked(state_, [&](detail::SocketState& state) {
    if (!error) return state.set_options(socket_options_);
    if (detail::SocketOptions::is_usual(name) || state.tcp_socket() == nullptr) return;
    error = state.tcp_socket()->set_option(name.level, name.name, value);
  });
  if (error) return error;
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
  const auto from_kernel = detail::locked(state_, [&](auto& state) -> std::optional<error_code> {
    if (state.tcp_socket() == nullptr || names<linger>(name)) return std::nullopt;
    return state.tcp_socket()->get_option(name.level, name.name, value);
  });
  if (from_kernel) return *from_kernel;
  if (!detail::SocketOptions::is_usual(name)) return asio::error::no_protocol_option;
  int unset = names<protocol_type::no_delay>(name) ? 1 : 0;
  if (names<keep_alive>(name)) unset = options_.keepalive.count() > 0 ? 1 : 0;
  if (names<receive_buffer_size>(name)) unset = as_option(options_.receive_buffer_size);
  if (names<send_buffer_size>(name)) unset = as_option(options_.send_buffer_size);
  const auto* const entry = socket_options_.find(name);
  const std::array<int, 2> numbers = entry != nullptr ? entry->numbers : std::array{unset, 0};
  value = asio::buffer(value, asio::buffer_copy(value, asio::buffer(numbers)));
  return {};
}

}  // namespace asio_rdma
