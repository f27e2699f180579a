#include "stream/stream_factory.hpp"

#include "stream/rdma_stream.hpp"
#include "stream/tcp_stream.hpp"

namespace asio_rdma::detail {

void StreamFactory::check_hello(const PrivateData& hello, const verbs::Behaviour& device) const {
  hello_in(hello, device);
}

// librdmacm's servers do, and ours do not. Only the credits tell them apart: librdmacm grants 384.
bool StreamFactory::server_may_send_first(const PrivateData& hello,
                                          const verbs::Behaviour& device) const {
  return hello_in(hello, device).credits != StreamMemory::window;
}

// A domain of its own, or any other peer that guessed the key could write into this stream.
std::shared_ptr<Domain> StreamFactory::domain_on(
    const verbs::DeviceContext::Pointer& device) const {
  return std::make_shared<Domain>(device);
}

std::unique_ptr<ProtocolMemory> StreamFactory::prepare(
    const std::shared_ptr<Domain>& domain) const {
  return std::make_unique<StreamMemory>(domain, options_);
}

std::size_t StreamFactory::pinned_bytes() const noexcept {
  return StreamMemory::size_for(options_);
}

StreamFactory::StreamFactory(const StreamOptions& options) noexcept
    : CarrierFactory(SocketSettings(options)), options_(options) {
  ConnectionOptions& chosen = settings_.connection;
  // A step is two work requests where its notice is a SEND. Elsewhere the other half of the queue
  // is for unsignalled steps.
  chosen.send_depth = 2 * rsocket::Protocol::max_steps_in_flight;
  chosen.receive_depth = StreamMemory::receive_depth;
  chosen.receive_buffer_size = sizeof(std::uint32_t);
  chosen.tuning.max_segments = 1;
}

std::unique_ptr<Carrier> StreamFactory::start(SocketView& socket, Established established) const {
  return std::make_unique<RdmaStream>(socket, std::move(established));
}

std::unique_ptr<Carrier> StreamFactory::start_on_tcp(SocketView& socket, TcpSocket tcp) const {
  return std::make_unique<TcpStream>(socket, std::move(tcp), options_.send_timeout);
}

}  // namespace asio_rdma::detail
