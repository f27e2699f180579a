#include "polled_peers.hpp"

#include <rdma/rsocket.h>

#include <cerrno>
#include <future>
#include <memory>
#include <vector>

#include "bare_link.hpp"
#include "measurement.hpp"

namespace bench {
namespace {

class VerbsEnd {
 public:
  static constexpr std::uint32_t depth = 64;

  explicit VerbsEnd(BareLink& link) : link_(link), send_(link.request(IBV_WR_SEND)) {}

  void send() {
    const unsigned flags = send_.send_flags;
    if (++sent_ % (depth / 2) == 0) send_.send_flags |= IBV_SEND_SIGNALED;
    link_.post(send_);
    send_.send_flags = flags;
  }

  void receive() {
    for (bool arrived = false; !arrived;) {
      poll_completions(link_, [&](const ibv_wc& completion) {
        if (completion.opcode != IBV_WC_RECV) return;
        check_size(completion.byte_len, send_.sg_list->length);
        arrived = true;
      });
    }
    link_.post_receive();
  }

 private:
  BareLink& link_;
  ibv_send_wr send_;
  std::size_t sent_ = 0;
};

class RsocketEnd {
 public:
  RsocketEnd(int socket, std::size_t size) : socket_(socket), bytes_(size) {
    check(socket >= 0, "rsocket cannot connect");
  }

  void send() { check_moved(rsend(socket_, bytes_.data(), bytes_.size(), MSG_DONTWAIT)); }

  void receive() {
    ssize_t size = 0;
    do {
      size = rrecv(socket_, bytes_.data(), bytes_.size(), MSG_DONTWAIT);
    } while (size < 0 && errno == EAGAIN);
    check_moved(size);
  }

 private:
  void check_moved(ssize_t size) const {
    check_size(static_cast<std::size_t>(size), bytes_.size());
  }

  int socket_;
  std::vector<char> bytes_;
};

template <class End>
void play_in_turn(End client, End server, const Settings& settings) {
  report_mean_time("time", settings, [&](std::size_t count) {
    for (; count != 0; --count) {
      client.send();
      server.receive();
      server.send();
      client.receive();
    }
  });
}

}  // namespace

void polled_verbs(const Settings& settings) {
  Settings listening = settings;
  listening.is_server = true;
  Settings connecting = settings;
  connecting.is_server = false;
  std::future<std::unique_ptr<BareLink>> connected;
  BareLink server(listening, VerbsEnd::depth, VerbsEnd::depth, [&] {
    connected = std::async(std::launch::async, [&] {
      return std::make_unique<BareLink>(connecting, VerbsEnd::depth, VerbsEnd::depth);
    });
  });
  const std::unique_ptr<BareLink> client = connected.get();
  play_in_turn(VerbsEnd(*client), VerbsEnd(server), settings);
}

void polled_rsocket(const Settings& settings) {
  const sockaddr* address = settings.server.data();
  const auto length = static_cast<socklen_t>(settings.server.size());
  const int listener = rsocket(address->sa_family, SOCK_STREAM, 0);
  check(rbind(listener, address, length) == 0 && rlisten(listener, 1) == 0, "cannot listen");
  auto accepted = std::async(std::launch::async, raccept, listener, nullptr, nullptr);
  const int client = rsocket(address->sa_family, SOCK_STREAM, 0);
  check(rconnect(client, address, length) == 0, "cannot connect");
  play_in_turn(RsocketEnd(client, settings.size), RsocketEnd(accepted.get(), settings.size),
               settings);
}

}  // namespace bench
