#include "rdma_server/session.hpp"

#include <algorithm>
#include <boost/asio/dispatch.hpp>

#include "common/diagnostics.hpp"
#include "common/pattern.hpp"
#include "common/wire.hpp"

namespace programs {
namespace {

using asio_rdma::Access;

/// The request as far as `device` can serve it.
Request fit_to_device(Request request, const asio_rdma::Device& device) {
  const asio_rdma::DeviceLimits& limits = device.limits();
  const auto lack_of = [&device](const std::string& feature) {
    return HandshakeError("the server's device " + device.name() + " (" +
                          std::string(to_string(device.transport())) + ") has no " + feature);
  };
  if (is_atomic(request.operation) && !limits.atomics) throw lack_of("atomics");
  if (request.datagrams && !limits.datagrams) throw lack_of("datagrams");
  if (request.operation == Operation::send) {
    // A message in flight takes two receives and a send, and each of those a completion.
    const std::size_t most = std::min(limits.max_queue_depth / 2, limits.max_completions / 4);
    request.depth = static_cast<std::uint32_t>(std::min<std::size_t>(request.depth, most));
  }
  return request;
}

Access access_for(Operation operation) {
  if (is_atomic(operation)) return Access::remote_atomic;
  if (operation == Operation::write) return Access::remote_write | Access::remote_read;
  return Access::remote_read;
}

bool is_departure(error_code error) {
  return !error || error == asio::error::eof || error == asio::error::connection_reset;
}

}  // namespace

Session::Session(asio_rdma::ConnectRequest& client, const Request& request, Budget& budget,
                 asio::any_io_executor serving)
    : home_(client.get_executor()),
      serving_(std::move(serving)),
      request_(fit_to_device(request, client.device())),
      needs_(needs_of(request_)),
      share_(budget, needs_.memory()) {
  // A key works on every connection of its domain, so no two clients may share one.
  const asio_rdma::ProtectionDomain domain(client.device());
  client.use_domain(domain);
  if (needs_.exposed_size != 0) expose_memory(domain);
  if (request_.datagrams) datagram_echo_.emplace(serving_, client, request_);

  // An accept that cannot pin its buffers rejects without a reason. A trial lets us give one.
  static_cast<void>(
      asio_rdma::MemoryRegion::allocate(domain, needs_.receive_depth * needs_.receive_buffer_size));

  asio_rdma::ConnectionOptions& options = client.options();
  options.send_depth = needs_.receive_depth != 0 ? request_.depth : 1;
  options.receive_depth = needs_.receive_depth;
  if (needs_.receive_depth != 0) options.receive_buffer_size = needs_.receive_buffer_size;
  options.read_depth = Request::read_depth;
  if (has_magic(client.private_data().view())) {
    options.private_data = encode(grant());
  }
}

void Session::expose_memory(const asio_rdma::ProtectionDomain& domain) {
  memory_ = asio_rdma::MemoryRegion::allocate(domain, needs_.exposed_size,
                                              access_for(request_.operation));
  if (request_.operation == Operation::read && request_.verify) {
    Pattern(request_.seed).fill(bytes_of(memory_.buffer()));
  }
}

Grant Session::grant() const {
  Grant grant{.depth = request_.depth, .memory = memory_.remote()};
  if (datagram_echo_) {
    const asio_rdma::DatagramSocket& socket = datagram_echo_->socket();
    grant.datagram_port = socket.local_endpoint().port();
    grant.max_datagram_size = static_cast<std::uint16_t>(socket.max_message_size());
  }
  return grant;
}

void Session::accept(asio_rdma::ConnectRequest& client, EndHandler on_end) {
  on_end_ = std::move(on_end);
  client.async_accept(serving_, [this](error_code error, asio_rdma::Connection connection) {
    connection_ = std::move(connection);
    if (error) return end_task(error);
    asio::dispatch(serving_, [this] { serve(); });
  });
}

void Session::serve() {
  if (connection_.limits().receive_depth < needs_.receive_depth) {
    failure_ = "the device granted too few receives for a depth of " +
               std::to_string(request_.depth) + "; lower it";
    end_task({});
  } else if (datagram_echo_) {
    echo_datagrams();
  } else if (request_.operation == Operation::send) {
    // Each task holds one message at most, which keeps half of the buffers free for new ones.
    tasks_ = request_.depth;
    for (std::size_t task = 0; task < tasks_; ++task) echo_next();
  } else {
    connection_.async_wait_disconnect([this](error_code error) { end_task(error); });
  }
}

// The socket lives as long as the connection, and either one's end ends the other.
void Session::echo_datagrams() {
  tasks_ = 2;
  datagram_echo_->start([this](const std::string& failure) {
    if (failure_.empty()) failure_ = failure;
    connection_.close();
    end_task({});
  });
  connection_.async_wait_disconnect([this](error_code error) {
    datagram_echo_->stop();
    end_task(error);
  });
}

void Session::echo_next() {
  connection_.async_receive_message([this](error_code error, asio_rdma::Message message) {
    if (error) return end_task(error);
    const asio::const_buffer bytes = message.data();
    const asio_rdma::PostOptions options{.immediate = message.immediate()};
    connection_.async_send(
        bytes, options, [this, held = std::move(message)](error_code result, std::size_t) mutable {
          held = {};
          if (result) return end_task(result);
          echo_next();
        });
  });
}

void Session::end_task(error_code error) {
  if (failure_.empty() && !is_departure(error)) {
    failure_ = explain(error, connection_);
    // Not every failure ends the connection, and the other tasks would go on waiting.
    connection_.close();
  }
  if (--tasks_ != 0) return;
  // Here, so that tear-down is spread over the threads too.
  connection_.close();
  // The handler and its argument must outlive this session.
  const asio::any_io_executor home = home_;
  asio::dispatch(home, [on_end = std::move(on_end_), failure = failure_] { on_end(failure); });
}

}  // namespace programs
