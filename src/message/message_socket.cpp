#include <asio_rdma/message_acceptor.hpp>
#include <asio_rdma/message_socket.hpp>

#include "internals.hpp"
#include "message/message_carrier.hpp"
#include "message/message_protocol.hpp"
#include "socket/socket_state.hpp"

namespace asio_rdma {
namespace {

detail::MessageCarrier* message_carrier_of(const detail::SocketState& state) noexcept {
  return state.carrier() != nullptr ? state.carrier()->messages() : nullptr;
}

}  // namespace

void MessageSocket::start_connect(detail::Operation& operation, const detail::Destination& server) {
  socket_.start_connect(operation, server,
                        [this] { return std::make_shared<detail::MessageProtocol>(options_); });
}

void MessageSocket::start_connect_to_any(detail::OperationWith<Endpoint>& operation,
                                         const detail::Destination& server) {
  socket_.start_connect_to_any(
      operation, server, [this] { return std::make_shared<detail::MessageProtocol>(options_); });
}

void MessageSocket::skip() {
  error_code error;
  skip(error);
  if (error) throw detail::Failure(error, "there is no message to skip; wait for async_next_size");
}

void MessageSocket::skip(error_code& error) noexcept {
  error = asio::error::bad_descriptor;
  detail::locked(socket_.state(), [&](detail::SocketState& state) {
    if (!state.is_open()) return;
    detail::MessageCarrier* const carrier = message_carrier_of(state);
    const bool skipped = carrier != nullptr && carrier->skip();
    error = skipped ? error_code() : verbs::system_code(ENOMSG);
    if (skipped) state.carrier()->advance();
  });
}

ProtectionDomain MessageSocket::domain() const noexcept {
  return detail::to_public(detail::locked(socket_.state(), [](const detail::SocketState& state) {
    const detail::MessageCarrier* const carrier = message_carrier_of(state);
    return carrier != nullptr ? carrier->domain() : nullptr;
  }));
}

void MessageAcceptor::start_listening(const Endpoint& endpoint) {
  acceptor_.listen(endpoint, std::make_shared<detail::MessageProtocol>(options_));
}

void MessageAcceptor::start_accept(detail::Operation& operation, MessageSocket& peer,
                                   Endpoint* remote) {
  acceptor_.start_accept(operation, detail::Internals::socket(peer), remote);
}

}  // namespace asio_rdma
