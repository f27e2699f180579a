// Many sockets with default options at once, and what a fresh or a busy one gets among them.

#include <asio_rdma/message_acceptor.hpp>
#include <asio_rdma/notices.hpp>
#include <asio_rdma/pinned_memory.hpp>
#include <asio_rdma/stream_acceptor.hpp>
#include <deque>
#include <vector>

#include "link.hpp"
#include "process_usage.hpp"
#include "works.hpp"

namespace bench {
namespace {

using asio_rdma::MessageSocket;
using asio_rdma::Stream;

/// One process's ends. Both processes take the same steps.
template <class Socket>
class SocketCrowd {
 public:
  explicit SocketCrowd(const Settings& settings) : context_(settings), settings_(settings) {
    // cmtime, too, loads the drivers before its clock starts.
    check(!asio_rdma::devices().empty(), "no RDMA device");
    if (settings.is_server) acceptor_ = Acceptor(context_, settings.server);
  }

  void add(std::size_t count) {
    constexpr std::size_t at_once = 100;  // A listener turns away requests beyond its backlog.
    const std::size_t goal = sockets_.size() + count;
    for (std::size_t begun = 0; begun < at_once; ++begun) add_until(goal);
    context_.resume();
  }

  /// As in a real program, each waits for bytes.
  void wait_idly() {
    for (Socket& socket : sockets_) {
      socket.async_receive(asio::buffer(room_), [](error_code, std::size_t) {});
    }
  }

  /// The first `count` sockets each move `bytes` to the server, which answers the last.
  void move_bulk(std::size_t count, std::size_t bytes) {
    for (std::size_t index = 0; index < count; ++index) move_on(sockets_[index], bytes);
    context_.resume();
  }

  /// The client closes first.
  void close_all() {
    for (Socket& socket : sockets_) {
      if (settings_.is_server) {
        socket.async_receive(asio::buffer(room_), [&](error_code, std::size_t) { socket.close(); });
      } else {
        socket.async_close([](error_code error) { check(error); });
      }
    }
    context_.resume();
    sockets_.clear();
  }

 private:
  using Acceptor = std::conditional_t<std::same_as<Socket, Stream>, asio_rdma::StreamAcceptor,
                                      asio_rdma::MessageAcceptor>;

  void add_until(std::size_t goal) {
    if (sockets_.size() == goal) return;
    Socket& socket = sockets_.emplace_back(context_);
    const auto opened = [this, goal](error_code error) {
      check(error);
      add_until(goal);
    };
    settings_.is_server ? acceptor_.async_accept(socket, opened)
                        : socket.async_connect(settings_.server, opened);
  }

  void move_on(Socket& socket, std::size_t left) {
    const auto then = [this, &socket, left](error_code error, std::size_t size) {
      check(error);
      if (left != 0) move_on(socket, left - size);
    };
    const asio::mutable_buffer part = asio::buffer(room_, left != 0 ? left : 1);
    settings_.is_server == (left == 0) ? socket.async_send(part, then)
                                       : socket.async_receive(part, then);
  }

  Context context_;
  const Settings& settings_;
  Acceptor acceptor_{context_};
  std::vector<char> room_ = std::vector<char>(std::size_t{64} << 10);
  std::deque<Socket> sockets_;
};

template <class Socket>
void set_up(const Settings& settings) {
  SocketCrowd<Socket> crowd(settings);
  const double time = nanoseconds_of([&] {
    crowd.add(settings.connections);
    crowd.close_all();
  });
  report("time", time, settings.connections);
}

template <class Socket>
void stay_idle(const Settings& settings) {
  SocketCrowd<Socket> crowd(settings);
  crowd.add(1);
  const double memory = resident_bytes();
  report("time", nanoseconds_of([&] { crowd.add(settings.connections); }), settings.connections);
  crowd.move_bulk(1, 1);
  crowd.wait_idly();
  report("memory", resident_bytes() - memory, settings.connections);
  // The kernel ends so many faster.
  std::fflush(stdout);
  std::_Exit(0);
}

constexpr std::size_t megabyte = std::size_t{1} << 20;

template <class Socket>
void first_megabyte(const Settings& settings) {
  SocketCrowd<Socket> crowd(settings);
  crowd.add(1);
  report("time", nanoseconds_of([&] { crowd.move_bulk(1, megabyte); }));
  crowd.move_bulk(1, megabyte);
  report("time-alone", nanoseconds_of([&] { crowd.move_bulk(1, megabyte); }));
  crowd.close_all();
}

template <class Socket>
void bulk_in_crowd(const Settings& settings) {
  constexpr std::size_t busy = 4;
  asio_rdma::silence_notices();
  asio_rdma::set_pinned_memory_limit(8 * megabyte);
  SocketCrowd<Socket> crowd(settings);
  for (const auto& [name, idle] : {std::pair{"time", settings.connections}, {"time-alone", 0}}) {
    crowd.add(busy);
    crowd.add(idle);
    crowd.move_bulk(busy, megabyte);
    report(name, nanoseconds_of([&] { crowd.move_bulk(busy, settings.count * megabyte); }),
           busy * settings.count);
    crowd.close_all();
  }
}

}  // namespace

void set_up_streams(const Settings& settings) { set_up<Stream>(settings); }
void set_up_message_sockets(const Settings& settings) { set_up<MessageSocket>(settings); }
void idle_streams(const Settings& settings) { stay_idle<Stream>(settings); }
void idle_message_sockets(const Settings& settings) { stay_idle<MessageSocket>(settings); }
void fresh_stream(const Settings& settings) { first_megabyte<Stream>(settings); }
void fresh_message_socket(const Settings& settings) { first_megabyte<MessageSocket>(settings); }
void streams_in_crowd(const Settings& settings) { bulk_in_crowd<Stream>(settings); }
void message_sockets_in_crowd(const Settings& settings) { bulk_in_crowd<MessageSocket>(settings); }

}  // namespace bench
