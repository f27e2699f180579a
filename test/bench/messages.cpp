// Whole messages between ordinary buffers. peers/traffic.hpp is the same for other libraries.

#include <algorithm>
#include <asio_rdma/message_acceptor.hpp>
#include <vector>

#include "link.hpp"
#include "player.hpp"
#include "works.hpp"

namespace bench {
namespace {

using asio_rdma::MessageSocket;

MessageSocket open_message_socket(Context& context, const Settings& settings,
                                  const asio_rdma::MessageOptions& options = {}) {
  return open_socket<MessageSocket, asio_rdma::MessageAcceptor>(context, settings, options);
}

void play_message_round_trips(const Settings& settings, const asio_rdma::MessageOptions& options) {
  Context context(settings);
  MessageSocket socket = open_message_socket(context, settings, options);
  play_round_trips(context, socket, settings);
  socket.close();
  context.resume();
}

/// The client sends messages, `depth` at once, and the server answers the last.
class Flow {
 public:
  Flow(MessageSocket& socket, const Settings& settings)
      : socket_(socket),
        settings_(settings),
        outgoing_(settings.size),
        incoming_(settings.depth, outgoing_) {}

  void begin(std::size_t count) {
    sends_left_ = settings_.is_server ? 0 : count;
    receives_left_ = arrivals_left_ = settings_.is_server ? count : 1;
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
      check_size(size, settings_.size);
      send_next();
    });
  }

  void receive_next(asio::mutable_buffer room) {
    if (receives_left_ == 0) return;
    --receives_left_;
    socket_.async_receive(room, [this, room](error_code error, std::size_t size) {
      check(error);
      check_size(size, settings_.size);
      receive_next(room);
      if (--arrivals_left_ != 0 || !settings_.is_server) return;
      sends_left_ = 1;
      send_next();
    });
  }

  MessageSocket& socket_;
  const Settings& settings_;
  std::vector<char> outgoing_;
  std::vector<std::vector<char>> incoming_;
  std::size_t sends_left_ = 0;
  std::size_t receives_left_ = 0;
  std::size_t arrivals_left_ = 0;
};

}  // namespace

void message_round_trip(const Settings& settings) { play_message_round_trips(settings, {}); }

void tcp_message_round_trip(const Settings& settings) {
  play_message_round_trips(settings, {.fallback = {asio_rdma::TransportPolicy::tcp_only}});
}

void message_flow(const Settings& settings) {
  Context context(settings);
  MessageSocket socket = open_message_socket(context, settings);
  Flow flow(socket, settings);
  take_part(settings, [&](std::size_t count) {
    flow.begin(count);
    context.resume();
  });
  socket.close();
  context.resume();
}

}  // namespace bench
