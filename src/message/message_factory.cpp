#include "message/message_factory.hpp"

#include "message/rdma_messages.hpp"
#include "message/tcp_messages.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {

void MessageFactory::check_hello(const PrivateData& hello, const verbs::Behaviour&) const {
  message_hello_in(hello);
}

// In a shared domain, any other peer that guessed a grant's key could write into the message.
std::shared_ptr<Domain> MessageFactory::domain_on(
    const verbs::DeviceContext::Pointer& device) const {
  return options_.shared_domain ? Domain::default_of(device) : std::make_shared<Domain>(device);
}

std::unique_ptr<ProtocolMemory> MessageFactory::prepare(
    const std::shared_ptr<Domain>& domain) const {
  const std::size_t needed = settings_.connection.receive_depth;
  const Device& device = domain->description();
  if (grant(settings_.connection, device.limits()).receive_depth < needed) {
    throw Failure(error::device_limit, "the window needs " + std::to_string(needed) +
                                           " receives, which " + device.name() + " does not have");
  }
  return std::make_unique<MessageMemory>(domain, options_);
}

std::size_t MessageFactory::pinned_bytes() const noexcept { return MessageMemory::size(); }

MessageFactory::MessageFactory(const MessageOptions& options) noexcept
    : CarrierFactory(SocketSettings(options)), options_(options) {
  const messages::Hello hello = MessageMemory::hello_for(options_);
  ConnectionOptions& chosen = settings_.connection;
  // The peer's window is not known yet, but is usually alike. With
  // the probe's slot, and the one that some devices add, it stays within a power of two.
  chosen.send_depth = std::clamp<std::size_t>(hello.window, 32, 512) - 2;
  chosen.receive_depth = messages::max_posted_receives(hello.window);
  chosen.receive_buffer_size = sizeof(messages::Header) + hello.frame_size;
  // So that a payload that goes inline still does behind the header of a `CallSocket` or its like.
  constexpr std::size_t header_of_layer_above = 24;
  constexpr std::size_t headers = sizeof(messages::Header) + header_of_layer_above;
  const std::size_t wanted = options_.tuning.max_inline_size;
  chosen.tuning.max_inline_size = std::min(wanted, FrameBuffers::largest_cell - headers) +
                                  (wanted != 0 ? headers : sizeof(messages::Header));
  // A header, and a payload in adopted memory.
  chosen.tuning.max_segments = 2;
  settings_.receive_buffer_size = std::size_t{hello.window} * hello.frame_size;
  settings_.send_buffer_size = settings_.receive_buffer_size / 2;
}

std::unique_ptr<Carrier> MessageFactory::start(SocketView& socket, Established established) const {
  return std::make_unique<RdmaMessages>(socket, std::move(established), options_);
}

std::unique_ptr<Carrier> MessageFactory::start_on_tcp(SocketView& socket, TcpSocket tcp) const {
  return std::make_unique<TcpMessages>(socket, std::move(tcp), options_);
}

}  // namespace asio_rdma::detail
