#pragma once

#include <asio_rdma/memory_region.hpp>
#include <asio_rdma/message_socket.hpp>
#include <vector>

#include "measurement.hpp"

namespace bench {

using asio_rdma::MessageSocket;

/// The client sends messages, `depth` at once, and the server answers the last.
class Flow {
 public:
  Flow(MessageSocket& socket, const Settings& settings, bool is_server)
      : socket_(socket),
        is_server_(is_server),
        outgoing_(settings.size),
        incoming_(settings.depth, outgoing_) {}

  /// Spares large messages their registration.
  void register_buffers() {
    regions_.emplace_back(socket_.domain(), asio::buffer(outgoing_));
    for (std::vector<char>& room : incoming_) {
      regions_.emplace_back(socket_.domain(), asio::buffer(room), asio_rdma::Access::remote_write);
    }
  }

  void begin(std::size_t count) {
    sends_left_ = is_server_ ? 0 : count;
    receives_left_ = arrivals_left_ = is_server_ ? count : 1;
    for (std::vector<char>& room : incoming_) {
      send_next();
      receive_next(asio::buffer(room));
    }
  }

 private:
  void send_next() {
    if (sends_left_ == 0) return;
    --sends_left_;
    socket_.async_send(asio::buffer(outgoing_), [this](error_code error, std::size_t size) {
      check(error);
      check_size(size, outgoing_.size());
      send_next();
    });
  }

  void receive_next(asio::mutable_buffer room) {
    if (receives_left_ == 0) return;
    --receives_left_;
    socket_.async_receive(room, [this, room](error_code error, std::size_t size) {
      check(error);
      check_size(size, outgoing_.size());
      receive_next(room);
      if (--arrivals_left_ != 0 || !is_server_) return;
      sends_left_ = 1;
      send_next();
    });
  }

  MessageSocket& socket_;
  bool is_server_;
  std::vector<char> outgoing_;
  std::vector<std::vector<char>> incoming_;
  std::vector<asio_rdma::MemoryRegion> regions_;
  std::size_t sends_left_ = 0;
  std::size_t receives_left_ = 0;
  std::size_t arrivals_left_ = 0;
};

}  // namespace bench
