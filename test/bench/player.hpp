#pragma once

#include <boost/asio/awaitable.hpp>
#include <boost/asio/deferred.hpp>
#include <vector>

#include "link.hpp"
#include "measurement.hpp"

namespace bench {

template <class Socket>
concept ByteStream = requires(Socket& socket) {
  socket.async_write_some(asio::const_buffer(), asio::deferred);
};

/// One end of a ping-pong on any kind of socket, from and into ordinary memory.
/// On a byte stream the ball must be small enough to move in one piece.
template <class Socket, bool sends_without_blocking = false>
class Player {
 public:
  Player(Socket& socket, std::size_t size, bool is_server)
      : socket_(socket), outgoing_(size), incoming_(size), is_server_(is_server) {
    if constexpr (sends_without_blocking) socket_.non_blocking(true);
  }

  /// Begins `count` round trips with callbacks.
  void begin(std::size_t count) {
    receives_left_ = count;
    if (!is_server_) begin_send();
    begin_receive();
  }

  asio::awaitable<void> play(std::size_t count) {
    bool sending = !is_server_;
    for (std::size_t stroke = 0; stroke < 2 * count; ++stroke, sending = !sending) {
      std::size_t size = 0;
      if (sending) {
        size = co_await send(asio::deferred);
      } else {
        size = co_await receive(asio::deferred);
      }
      check_size(size, outgoing_.size());
    }
  }

 private:
  template <class Token>
  auto send(Token token) {
    const asio::const_buffer ball = asio::buffer(outgoing_);
    if constexpr (ByteStream<Socket>) {
      return socket_.async_write_some(ball, std::move(token));
    } else {
      return socket_.async_send(ball, std::move(token));
    }
  }

  template <class Token>
  auto receive(Token token) {
    const asio::mutable_buffer room = asio::buffer(incoming_);
    if constexpr (ByteStream<Socket>) {
      return socket_.async_read_some(room, std::move(token));
    } else {
      return socket_.async_receive(room, std::move(token));
    }
  }

  void begin_send() {
    if constexpr (sends_without_blocking) {
      error_code error;
      check_size(socket_.send(asio::buffer(outgoing_), error), outgoing_.size());
    } else {
      send([this](error_code error, std::size_t size) {
        check(error);
        check_size(size, outgoing_.size());
      });
    }
  }

  void begin_receive() {
    receive([this](error_code error, std::size_t size) {
      check(error);
      check_size(size, incoming_.size());
      if (--receives_left_ != 0 || is_server_) begin_send();
      if (receives_left_ != 0) begin_receive();
    });
  }

  Socket& socket_;
  std::vector<char> outgoing_;
  std::vector<char> incoming_;
  bool is_server_;
  std::size_t receives_left_ = 0;
};

/// Plays this process's end of a ping-pong with callbacks.
template <class Socket>
void play_round_trips(Context& context, Socket& socket, const Settings& settings) {
  Player player(socket, settings.size, settings.is_server);
  take_part(settings, [&](std::size_t count) {
    player.begin(count);
    context.resume();
  });
}

}  // namespace bench
