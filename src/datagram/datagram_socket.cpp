#include <asio_rdma/datagram_socket.hpp>

#include "datagram/datagram_state.hpp"
#include "internals.hpp"

namespace asio_rdma {

DatagramSocket& DatagramSocket::operator=(DatagramSocket&& other) noexcept {
  if (this != &other) {
    close();
    io_ = other.io_;
    state_ = std::move(other.state_);
  }
  return *this;
}

void DatagramSocket::bind(const endpoint_type& local, const DatagramOptions& options) {
  const auto state =
      std::make_shared<detail::DatagramState>(detail::engine_of(io_.executor), options);
  try {
    state->bind({local.address(), local.port()});
  } catch (...) {
    detail::locked(state, &detail::DatagramState::close);
    throw;
  }
  state_ = state;
}

void DatagramSocket::bind(const endpoint_type& local, const DatagramOptions& options,
                          error_code& error) {
  verbs::capture(error, [&] { bind(local, options); });
}

void DatagramSocket::start_resolve(ResolveOperation& operation, const endpoint_type& remote) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_resolve(operation, {remote.address(), remote.port()});
}

void DatagramSocket::start_send(detail::DatagramTransfer& operation, const DatagramPeer& peer) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_send(operation, detail::Internals::path(peer).get());
}

void DatagramSocket::start_receive(ReceiveOperation& operation) {
  if (!state_) return complete_alone(io_, operation, asio::error::bad_descriptor);
  state_->start_receive(operation);
}

void DatagramSocket::cancel() noexcept {
  detail::locked(state_, [](detail::DatagramState& state) { state.cancel({}); });
}

void DatagramSocket::close() noexcept { detail::locked(state_, &detail::DatagramState::close); }

bool DatagramSocket::is_open() const noexcept {
  return detail::locked(state_, &detail::DatagramState::is_open);
}

DatagramSocket::endpoint_type DatagramSocket::local_endpoint() const noexcept {
  if (!state_) return {};
  return {state_->local_endpoint().address(), state_->local_endpoint().port()};
}

std::size_t DatagramSocket::max_message_size() const noexcept {
  return state_ ? state_->max_message_size() : 0;
}

std::uint32_t DatagramSocket::local_queue_pair_number(const DatagramPeer& peer) const noexcept {
  return detail::locked(state_, [&](const detail::DatagramState& state) {
    const detail::DatagramPort* port = state.port_of(detail::Internals::path(peer).get());
    return port != nullptr ? port->queue_pair_number() : 0;
  });
}

std::string DatagramSocket::diagnostic() const {
  return detail::locked(state_, [](detail::DatagramState& state) {
    return std::string(state.latest_failure() ? state.latest_failure()->what() : "");
  });
}

}  // namespace asio_rdma
