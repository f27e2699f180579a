#pragma once

#include "faults/support/link.hpp"

namespace asio_rdma::test {

using Clock = std::chrono::steady_clock;

/// Deadlines short enough to wait for. RoCE's retries run out before the `send_timeout`.
constexpr ConnectionOptions impatient{
    .send_timeout = 1500ms, .keepalive = 250ms, .tuning = {.ack_timeout = 60ms}};

/// What a busy machine may add to any deadline.
constexpr Clock::duration slack = 3500ms;

/// RoCE's adapter gives up by itself. On iWARP only the library's deadline does.
inline error_code silence() {
  return on_iwarp() ? asio::error::timed_out : error_code(error::peer_unreachable);
}

/// For a slow link. Soft-iWARP's acknowledgements queue behind its data there, so a large window
/// would silence the peer for seconds.
inline Change small_tcp_windows() {
  const std::string sizes = "/proc/sys/net/ipv4/tcp_rmem";
  return {"echo 4096 262144 262144 >" + sizes,
          "echo " + shell("xargs printf '%s ' <" + sizes) + ">" + sizes};
}

/// A timer that keeps ticking, unless something blocks the loop.
class Pulse {
 public:
  explicit Pulse(asio::io_context& io) : timer_(io) { tick(); }

  void check_never_stalled() const { CHECK(std::max(longest_gap_, Clock::now() - last_) < slack); }

 private:
  void tick() {
    const Clock::time_point now = Clock::now();
    longest_gap_ = std::max(longest_gap_, now - std::exchange(last_, now));
    timer_.expires_after(10ms);
    timer_.async_wait([this, alive = std::weak_ptr(alive_)](error_code) {
      if (!alive.expired()) tick();
    });
  }

  asio::steady_timer timer_;
  std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  Clock::time_point last_ = Clock::now();
  Clock::duration longest_gap_{};
};

/// One operation of every kind. The read goes first: on iWARP only it needs the peer, and the
/// others complete after it.
struct PendingOperations {
  PendingOperations(Connection& connection, RemoteBuffer remote) {
    connection.async_receive_message(received);
    connection.async_wait_disconnect(ended);
    connection.async_read(asio::buffer(fetched), remote, transfers[0]);
    connection.async_write(asio::buffer(bytes), remote, transfers[1]);
    connection.async_send(asio::buffer(bytes), transfers[2]);
  }

  /// Waits for all of them, and gives the one error that the transfers must share.
  error_code await(Bed& bed) const {
    bed.await(received);
    bed.await(ended);
    for (const Sized& each : transfers) CHECK(bed.await(each).error() == transfers[0].error());
    return transfers[0].error();
  }

  static constexpr std::size_t size = 1000;
  Bytes bytes = pattern(size);
  Bytes fetched = Bytes(size);
  Outcome<Message> received;
  Outcome<> ended;
  std::array<Sized, 3> transfers;
};

/// A server on every device, with one client that no fault is meant for.
struct Server : Bed {
  struct Ends {
    Connection client;
    Connection server;
  };

  Connection accept(const ConnectionOptions& options) {
    const Outcome<Connection> accepted;
    next_request(acceptor).async_accept(options, accepted);
    return value_of(accepted);
  }

  /// Both ends have sent, so on iWARP both may probe.
  Ends add_client(const Pair::Path& path, const ConnectionOptions& both) {
    return add_client(path, both, both);
  }
  Ends add_client(const Pair::Path& path, const ConnectionOptions& client_options,
                  const ConnectionOptions& server_options) {
    Connector connector(io, client_options);
    connector.set_source_address(path.client);
    const Outcome<Connection> connected;
    connector.async_connect({path.server, acceptor.local_endpoint().port()}, connected);
    Connection server = accept(server_options);
    Connection client = value_of(connected);
    check_usable(client, server);
    return {std::move(client), std::move(server)};
  }

  void check_serves_others() {
    check_usable(bystander.client, bystander.server);
    add_client({}, {});
  }

  Link link;
  Acceptor acceptor{io, {asio::ip::address_v4::any(), 0}};
  Ends bystander = add_client({}, {});
};

}  // namespace asio_rdma::test
