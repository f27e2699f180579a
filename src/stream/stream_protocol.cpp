#include "stream/stream_protocol.hpp"

#include "stream/rdma_stream.hpp"
#include "stream/tcp_stream.hpp"

namespace asio_rdma::detail {

void StreamProtocol::check_hello(const PrivateData& hello, const verbs::Behaviour& device) const {
  hello_in(hello, device);
}

// librdmacm's servers do, and ours do not. Only the credits tell them apart: librdmacm grants 384.
bool StreamProtocol::server_may_send_first(const PrivateData& hello,
                                           const verbs::Behaviour& device) const {
  return hello_in(hello, device).credits != StreamMemory::window;
}

// A domain of its own, or any other peer that guessed the key could write into this stream.
std::shared_ptr<Domain> StreamProtocol::domain_on(
    const verbs::DeviceContext::Pointer& device) const {
  return std::make_shared<Domain>(device);
}

std::unique_ptr<ProtocolMemory> StreamProtocol::prepare(
    const std::shared_ptr<Domain>& domain) const {
  return std::make_unique<StreamMemory>(domain, options_);
}

std::size_t StreamProtocol::pinned_bytes() const noexcept {
  return StreamMemory::size_for(options_);
}

ConnectionOptions StreamProtocol::connection_options() const noexcept {
  ConnectionOptions chosen{
      // A step is two work requests where its notice is a SEND. Elsewhere the other half of the
      // queue is for unsignalled steps.
      .send_depth = 2 * rsocket::Protocol::max_steps_in_flight,
      .receive_depth = StreamMemory::receive_depth,
      .receive_buffer_size = sizeof(std::uint32_t),
      // Only for the empty READ that checks what has arrived.
      .read_depth = 1,
      .connect_timeout = options_.connect_timeout,
      .send_timeout = options_.send_timeout,
      .keepalive = options_.keepalive,
      .tuning = options_.tuning,
      .backlog = options_.backlog,
  };
  chosen.tuning.max_segments = 1;
  // librdmacm counts on it: its notices can outnumber the receives that they are granted.
  chosen.tuning.peer_rnr_retry_count = 7;
  return chosen;
}

std::unique_ptr<Carrier> StreamProtocol::start(SocketQueues& socket,
                                               Established established) const {
  return std::make_unique<RdmaStream>(socket, std::move(established));
}

std::unique_ptr<Carrier> StreamProtocol::start_on_tcp(SocketQueues& socket, TcpSocket tcp) const {
  return std::make_unique<TcpStream>(socket, std::move(tcp), options_.send_timeout);
}

}  // namespace asio_rdma::detail
