#include <asio_rdma/message_socket.hpp>

#include "message/message_carrier.hpp"
#include "message/message_factory.hpp"
#include "socket/socket_acceptor.hpp"
#include "socket/socket_state.hpp"

namespace asio_rdma {
namespace {

detail::MessageCarrier* message_carrier_of(const detail::SocketState& state) noexcept {
  return state.carrier() != nullptr ? state.carrier()->messages() : nullptr;
}

}  // namespace

detail::SharedAcceptor detail::listen(const IoExecutor& io, const Endpoint& local,
                                      const MessageOptions& options) {
  return listen_for_sockets(io, local, std::make_shared<MessageFactory>(options));
}

std::shared_ptr<const detail::CarrierFactory> MessageSocket::make_factory() const {
  return std::make_shared<detail::MessageFactory>(options_);
}

void MessageSocket::skip() {
  error_code error;
  skip(error);
  if (error) throw detail::Failure(error, "there is no message to skip; wait for async_next_size");
}

void MessageSocket::skip(error_code& error) noexcept {
  error = asio::error::bad_descriptor;
  detail::locked(state_, [&](detail::SocketState& state) {
    if (!state.is_open()) return;
    detail::MessageCarrier* const carrier = message_carrier_of(state);
    const bool skipped = carrier != nullptr && carrier->skip();
    error = skipped ? error_code() : verbs::system_code(ENOMSG);
    if (skipped) state.carrier()->advance();
  });
}

ProtectionDomain MessageSocket::domain() const noexcept {
  return detail::to_public(detail::locked(state_, [](const detail::SocketState& state) {
    const detail::MessageCarrier* const carrier = message_carrier_of(state);
    return carrier != nullptr ? carrier->domain() : nullptr;
  }));
}

}  // namespace asio_rdma
