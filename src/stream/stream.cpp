#include <sys/ioctl.h>

#include <algorithm>
#include <asio_rdma/stream.hpp>
#include <limits>

#include "memory/adopted_memory.hpp"
#include "socket/fallback.hpp"
#include "socket/socket_acceptor.hpp"
#include "socket/socket_state.hpp"
#include "stream/stream_factory.hpp"

namespace asio_rdma {
namespace {

/// Whether it has no bytes to move, or none that a stream can, since a stream copies them all.
bool ends_at_once(detail::Transfer& operation) noexcept {
  if (!detail::AdoptedMemory::overlaps(operation.segments)) return operation.size == 0;
  operation.error = error::adopted_memory;
  return true;
}

/// As with `tcp::socket`, the end of the connection is for the next read or write to report.
error_code error_of_wait(error_code error) noexcept {
  const bool is_end = error == asio::error::eof || error == asio::error::broken_pipe ||
                      error == asio::error::connection_reset || error == asio::error::not_connected;
  return is_end ? error_code() : error;
}

void finish_wait(detail::Operation& operation, detail::HandlerGate* gate) {
  operation.error = error_of_wait(operation.error);
  static_cast<detail::Wait&>(operation).call_handler(operation, gate);
}

/// The kernel's socket, unless the stream may yet use RDMA.
const detail::TcpSocket* certain_tcp_socket(detail::SocketState& state) noexcept {
  return state.opened() == nullptr || state.opened()->uses_only_tcp() ? state.tcp_socket()
                                                                      : nullptr;
}

}  // namespace

detail::SharedAcceptor detail::open_acceptor(const IoExecutor& io, const asio::ip::tcp& protocol,
                                             const StreamOptions& options) {
  return std::make_shared<SocketAcceptor>(io, protocol, std::make_shared<StreamFactory>(options));
}

std::shared_ptr<const detail::CarrierFactory> Stream::make_factory() const {
  return std::make_shared<detail::StreamFactory>(options_);
}

void Stream::open(const protocol_type& protocol) {
  if (is_open()) throw detail::Failure(asio::error::already_open, "open");
  if (!has_context_)
    throw detail::Failure(asio::error::bad_descriptor, "the stream has no context");
  detail::OpenedSocket opened(protocol, detail::policy_in_force(options_.fallback));
  renew_state();
  is_non_blocking_ = false;
  detail::locked(state_, [&](detail::SocketState& state) { state.open(std::move(opened)); });
}

error_code Stream::open(const protocol_type& protocol, error_code& error) {
  verbs::capture(error, [&] { open(protocol); });
  return error;
}

void Stream::bind(const Endpoint& local) {
  if (!is_open()) throw detail::Failure(asio::error::bad_descriptor, "bind");
  if (detail::locked(state_, certain_tcp_socket) == nullptr)
    detail::OpenedSocket::require_free_for_rdma(local);
  detail::locked(state_, [&](detail::SocketState& state) {
    if (state.opened() == nullptr || state.is_connecting()) {
      throw detail::Failure(asio::error::invalid_argument, "bind must come before the connect");
    }
    state.opened()->bind(local, socket_options_);
  });
}

error_code Stream::bind(const Endpoint& local, error_code& error) {
  verbs::capture(error, [&] { bind(local); });
  return error;
}

void Stream::assign(const protocol_type& /*protocol*/, native_handle_type descriptor) {
  if (is_open()) throw detail::Failure(asio::error::already_open, "assign");
  if (!has_context_)
    throw detail::Failure(asio::error::bad_descriptor, "the stream has no context");
  detail::TcpSocket tcp = detail::TcpSocket::adopt(descriptor);
  renew_state();
  is_non_blocking_ = false;
  detail::locked(state_, [&](detail::SocketState& state) {
    detail::SetupResult result{.engine = state.shared_engine(),
                               .fallback_reason = error::tcp_by_policy};
    result.info.local = tcp.local_endpoint();
    result.info.remote = tcp.remote_endpoint();
    if (result.info.remote == Endpoint()) return state.open(detail::OpenedSocket(std::move(tcp)));
    result.tcp = tcp.release();
    if (const error_code error = state.adopt(std::move(result)))
      throw detail::Failure(error, "assign");
  });
}

error_code Stream::assign(const protocol_type& protocol, native_handle_type descriptor,
                          error_code& error) {
  verbs::capture(error, [&] { assign(protocol, descriptor); });
  return error;
}

Stream::native_handle_type Stream::release() {
  if (!state_) throw detail::Failure(asio::error::bad_descriptor, "release");
  return detail::locked(state_, &detail::SocketState::release_descriptor);
}

Stream::native_handle_type Stream::release(error_code& error) {
  const int descriptor = verbs::capture(error, [&] { return release(); });
  return error ? -1 : descriptor;
}

Stream::native_handle_type Stream::native_handle() const noexcept {
  if (!state_) return -1;
  return detail::locked(state_, [](const detail::SocketState& state) {
    return state.is_open() && state.tcp_socket() != nullptr ? state.tcp_socket()->descriptor() : -1;
  });
}

error_code Stream::native_non_blocking(bool is_on, error_code& error) const noexcept {
  if (!is_open()) return error = asio::error::bad_descriptor;
  return error = is_on ? error_code() : asio::error::invalid_argument;
}

// ssl::stream posts by an empty read, even while a real one is pending.
[[gnu::flatten]] void Stream::start_read_some(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::read;
  ends_at_once(operation) ? complete_at_once(operation) : start_read(operation);
}

[[gnu::flatten]] void Stream::start_write_some(detail::Transfer& operation) {
  operation.kind = detail::OperationKind::write;
  ends_at_once(operation) ? complete_at_once(operation) : start_write(operation);
}

void Stream::start_receive(detail::Transfer& operation) {
  if ((operation.flags & ~(MSG_PEEK | MSG_NOSIGNAL)) == 0) return start_read_some(operation);
  operation.error = asio::error::operation_not_supported;
  complete_at_once(operation);
}

void Stream::start_send(detail::Transfer& operation) {
  if ((operation.flags & ~MSG_NOSIGNAL) == 0) return start_write_some(operation);
  operation.error = asio::error::operation_not_supported;
  complete_at_once(operation);
}

void Stream::start_wait(detail::Wait& operation, wait_type what) {
  if (!operation.is_blocking())
    operation.call_handler = std::exchange(operation.finish, finish_wait);
  operation.kind = detail::OperationKind::read;
  if (what == wait_read) return start_read(operation);
  if (what == wait_write) return start_write(operation);
  operation.error = asio::error::operation_not_supported;
  complete_at_once(operation);
}

error_code Stream::wait(wait_type what, error_code& error) {
  detail::Wait operation;
  start_wait(operation, what);
  return error = error_of_wait(await(operation));
}

std::size_t Stream::available() const {
  return detail::or_throw("available", [&](error_code& error) { return available(error); });
}

// A program that only asks this must still let the peer go on.
std::size_t Stream::available(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return detail::locked(state_, [](detail::SocketState& state) -> std::size_t {
    if (!state.is_open() || state.carrier() == nullptr) return 0;
    state.carrier()->poll();
    detail::failure_of([&] { state.carrier()->advance(); });
    return state.carrier()->available();
  });
}

bool Stream::at_mark() const {
  return detail::or_throw("at_mark", [&](error_code& error) { return at_mark(error); });
}

bool Stream::at_mark(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return false;
}

error_code Stream::control(unsigned long request, void* data) {
  error_code error;
  if (request == FIONBIO) return non_blocking(*static_cast<int*>(data) != 0, error);
  if (request == FIONREAD) {
    const std::size_t most = std::numeric_limits<int>::max();
    *static_cast<int*>(data) = static_cast<int>(std::min(available(error), most));
    return error;
  }
  if (!is_open()) return asio::error::bad_descriptor;
  return detail::locked(state_, [&](detail::SocketState& state) -> error_code {
    const detail::TcpSocket* const tcp = certain_tcp_socket(state);
    if (tcp == nullptr) return asio::error::operation_not_supported;
    return ::ioctl(tcp->descriptor(), request, data) == 0 ? error_code()
                                                          : verbs::system_code(errno);
  });
}

void Stream::throw_option_error(const char* call, error_code error) {
  const char* const why = ": RDMA has no kernel socket that could honour this option";
  throw detail::Failure(error,
                        call + std::string(error == asio::error::no_protocol_option ? why : ""));
}

error_code Stream::set_bytes_of(detail::OptionName name, asio::const_buffer value) {
  if (detail::SocketOptions::is_usual(name)) {
    const error_code error = socket_options_.set(name, value);
    detail::locked(state_, [&](detail::SocketState& state) { state.set_options(socket_options_); });
    return error;
  }
  error_code error = asio::error::no_protocol_option;
  detail::locked(state_, [&](detail::SocketState& state) {
    if (const auto* const tcp = certain_tcp_socket(state)) error = tcp->set_option(name, value);
  });
  return error;
}

error_code Stream::get_bytes_of(detail::OptionName name,
                                asio::mutable_buffer& value) const noexcept {
  std::optional<error_code> from_kernel;
  std::optional<detail::SocketSettings> settings;
  detail::locked(state_, [&](detail::SocketState& state) {
    const detail::TcpSocket* const tcp = certain_tcp_socket(state);
    // Until the connect, the kernel has not been told this library's defaults.
    const bool is_kernels = detail::SocketOptions::is_for_kernel(name) &&
                            (state.carrier() != nullptr || !detail::SocketOptions::is_usual(name));
    if (tcp != nullptr && is_kernels) from_kernel = tcp->get_option(name, value);
    if (state.is_open()) settings = state.settings();
  });
  if (from_kernel) return *from_kernel;
  if (!detail::SocketOptions::is_usual(name)) return asio::error::no_protocol_option;
  if (!settings) settings = detail::StreamFactory(options_).settings();
  socket_options_.get(name, value, settings->default_of(name));
  return {};
}

}  // namespace asio_rdma
