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

detail::SharedAcceptor detail::open_acceptor(const IoExecutor& io, const asio::ip::tcp& protocol,
                                             const MessageOptions& options) {
  return std::make_shared<SocketAcceptor>(io, protocol, std::make_shared<MessageFactory>(options));
}

std::shared_ptr<const detail::CarrierFactory> MessageSocket::make_factory() const {
  return std::make_shared<detail::MessageFactory>(options_);
}

Message MessageSocket::receive_message() {
  return detail::or_throw("receive_message",
                          [&](error_code& error) { return receive_message(error); });
}

Message MessageSocket::receive_message(error_code& error) {
  detail::MessageReceive operation;
  receive_as<detail::OperationKind::receive_message>()(operation);
  error = await(operation);
  return std::move(operation.result);
}

std::size_t MessageSocket::next_size() {
  return detail::or_throw("next_size", [&](error_code& error) { return next_size(error); });
}

std::size_t MessageSocket::next_size(error_code& error) {
  detail::Transfer operation;
  receive_as<detail::OperationKind::next_size>()(operation);
  error = await(operation);
  return operation.result;
}

void MessageSocket::skip() {
  error_code error;
  skip(error);
  if (error) throw detail::Failure(error, "there is no message to skip; wait for async_next_size");
}

error_code MessageSocket::skip(error_code& error) noexcept {
  error = asio::error::bad_descriptor;
  detail::locked(state_, [&](detail::SocketState& state) {
    if (!state.is_open()) return;
    detail::MessageCarrier* const carrier = message_carrier_of(state);
    const bool skipped = carrier != nullptr && carrier->skip();
    // Asio has no name for it, and the codes of standalone Asio's category equal no std::errc.
    error = skipped ? error_code() : error_code(ENOMSG, detail::errors::system_category());
    if (skipped) state.carrier()->advance();
  });
  return error;
}

MessageOptions MessageSocket::options() const noexcept {
  return state_ ? static_cast<const detail::MessageFactory&>(state_->factory()).options()
                : options_;
}

ProtectionDomain MessageSocket::domain() const noexcept {
  return detail::to_public(detail::locked(state_, [](const detail::SocketState& state) {
    const detail::MessageCarrier* const carrier = message_carrier_of(state);
    return carrier != nullptr ? carrier->domain() : nullptr;
  }));
}

}  // namespace asio_rdma
