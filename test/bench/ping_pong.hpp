#pragma once

#include <asio_rdma/memory_region.hpp>

#include "link.hpp"
#include "measurement.hpp"

namespace bench {

/// Either end of a ping-pong on a `Connection`. It stops the context when it is done, since other
/// connections may have operations pending.
class PingPong {
 public:
  PingPong(Context& context, Connection& connection, std::size_t size)
      : context_(context),
        connection_(connection),
        region_(asio_rdma::MemoryRegion::allocate(connection.domain(), size)),
        ball_(region_.buffer()) {}

  /// The client's part: returns after `count` round trips.
  void repeat(std::size_t count) {
    pings_left_ = count;
    ping();
    context_.resume();
  }

  /// The server's part: begins to answer, until the client leaves.
  void answer() {
    connection_.async_receive_message([this](error_code error, asio_rdma::Message message) {
      if (error == asio::error::eof) return context_.stop();
      check_message(error, message);
      connection_.async_send(ball_, [this](error_code outcome, std::size_t size) {
        // The client may leave before the last answer is acknowledged. It checks that it has it.
        if (outcome == asio::error::connection_reset) return;
        check(outcome);
        check_size(size, ball_.size());
      });
      answer();
    });
  }

 private:
  void ping() {
    --pings_left_;
    pending_ += 2;
    connection_.async_send(ball_, [this](error_code error, std::size_t size) {
      check(error);
      check_size(size, ball_.size());
      settle();
    });
    connection_.async_receive_message([this](error_code error, asio_rdma::Message message) {
      check_message(error, message);
      if (pings_left_ != 0) ping();
      settle();
    });
  }

  void settle() {
    if (--pending_ == 0) context_.stop();
  }

  void check_message(const error_code& error, const asio_rdma::Message& message) const {
    check(error);
    check_size(message.data().size(), ball_.size());
  }

  Context& context_;
  Connection& connection_;
  asio_rdma::MemoryRegion region_;
  asio::const_buffer ball_;
  std::size_t pings_left_ = 0;
  std::size_t pending_ = 0;
};

}  // namespace bench
