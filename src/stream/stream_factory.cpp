#include "stream/stream_factory.hpp"

#include "stream/rdma_stream.hpp"
#include "stream/tcp_stream.hpp"

namespace asio_rdma::detail {

void StreamFactory::check_hello(const PrivateData& hello, const verbs::Behaviour& device) const {
  hello_in(hello, device);
}

// librdmacm's servers do.
bool StreamFactory::server_may_send_first(const PrivateData& hello,
                                          const verbs::Behaviour& device) const {
  return !hello_in(hello, device).is_ours;
}

// A domain of its own, or any other peer that guessed the key could write into this stream.
std::shared_ptr<Domain> StreamFactory::domain_on(
    const verbs::DeviceContext::Pointer& device) const {
  return std::make_shared<Domain>(device);
}

std::unique_ptr<ProtocolMemory> StreamFactory::prepare(
    const std::shared_ptr<Domain>& domain) const {
  return std::make_unique<StreamMemory>(domain);
}

std::size_t StreamFactory::pinned_bytes() const noexcept { return 2 * verbs::page_size(); }

StreamFactory::StreamFactory(const StreamOptions& options) noexcept
    : CarrierFactory(SocketSettings(options)), options_(options) {
  ConnectionOptions& chosen = settings_.connection;
  // A step is two work requests where its notice is a SEND. Elsewhere the other half of the queue
  // is for unsignalled steps. With the probe's slot, and the one that some devices add, it stays
  // within a power of two.
  chosen.send_depth = 2 * rsocket::Protocol::max_steps_in_flight - 2;
  chosen.receive_depth = StreamMemory::receive_depth;
  chosen.receive_buffer_size = sizeof(std::uint32_t);
  chosen.tuning.max_segments = 1;
  settings_.receive_buffer_size = options.receive_buffer_size;
  settings_.send_buffer_size = options.send_buffer_size;
}

std::unique_ptr<Carrier> StreamFactory::start(SocketView& socket, Established established) const {
  return std::make_unique<RdmaStream>(socket, std::move(established), options_);
}

std::unique_ptr<Carrier> StreamFactory::start_on_tcp(SocketView& socket, TcpSocket tcp) const {
  return std::make_unique<TcpStream>(socket, std::move(tcp), options_.send_timeout);
}

}  // namespace asio_rdma::detail
