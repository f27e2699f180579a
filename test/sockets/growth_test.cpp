// What sockets pin, and how they fare at the limit.

#include <thread>

#include "support/crowd.hpp"

namespace asio_rdma::test {
namespace {

template <class Socket>
constexpr std::size_t idle_size = is_stream<Socket> ? 8 << 10 : 12 << 10;

std::size_t count_of(const std::string& part, const std::string& text) {
  std::size_t count = 0;
  for (std::size_t at = 0; (at = text.find(part, at)) != std::string::npos; ++at) ++count;
  return count;
}

template <class Socket>
Sized begin_whole_send(Socket& socket, const Bytes& bytes) {
  if constexpr (is_stream<Socket>) {
    Sized written;
    asio::async_write(socket, asio::buffer(bytes), written);
    return written;
  } else {
    return begin_send(socket, asio::buffer(bytes));
  }
}

template <class Socket>
void check_receives(TwoContexts<Socket>& ends, Socket& socket, const Bytes& expected) {
  Bytes bytes;
  for (Bytes room(expected.size()); bytes.size() < expected.size();) {
    const Sized received = begin_receive(socket, room);
    ends.run_both_until([&] { return received.done(); });
    REQUIRE(received.error() == success);
    bytes.insert(bytes.end(), room.data(), room.data() + received.result());
  }
  CHECK((bytes == expected));
}

/// Sets the library's limit for as long as it lives.
struct PinLimit {
  explicit PinLimit(std::size_t bytes) {
    silence_notices();
    set_pinned_memory_limit(bytes);
  }
  PinLimit(const PinLimit&) = delete;
  ~PinLimit() {
    set_pinned_memory_limit(SIZE_MAX);
    silence_notices(false);
  }
};

template <class Socket>
void stream_until_grown(TwoContexts<Socket>& ends) {
  const Bytes bytes = pattern(100'000);
  for (int round = 0; ends.server.statistics().pinned_bytes == idle_size<Socket>; ++round) {
    REQUIRE(round < 1000);
    const Sized sent = begin_whole_send(ends.client, bytes);
    check_receives(ends, ends.server, bytes);
    ends.run_both_until([&] { return sent.done(); });
  }
}

template <class Socket>
void check_both_write_first() {
  TwoContexts<Socket> ends;
  const PinLimit limit(pinned_memory().used);
  const std::uint64_t refusals = pinned_memory().refusals;
  const std::array bytes{pattern(100'000, 1), pattern(100'000, 2)};
  const std::array sent{begin_whole_send(ends.client, bytes[0]),
                        begin_whole_send(ends.server, bytes[1])};
  ends.run_both_until([&] { return sent[0].done() && sent[1].done(); });
  check_receives(ends, ends.server, bytes[0]);
  check_receives(ends, ends.client, bytes[1]);

  for (const std::size_t size : {std::size_t{1}, std::size_t{5000}, std::size_t{1'000'001}}) {
    const Bytes large = pattern(size, size);
    const std::array both{begin_whole_send(ends.client, large),
                          begin_whole_send(ends.server, large)};
    check_receives(ends, ends.server, large);
    check_receives(ends, ends.client, large);
    ends.run_both_until([&] { return both[0].done() && both[1].done(); });
  }
  CHECK(pinned_memory().refusals > refusals);
  CHECK(ends.server.statistics().pinned_bytes == idle_size<Socket>);
}

template <class Socket>
void check_unread_bytes_outlast_the_buffers() {
  TwoContexts<Socket> ends;
  CHECK(ends.server.statistics().pinned_bytes == idle_size<Socket>);
  stream_until_grown(ends);
  const Bytes unread = pattern(50'000, 3);
  const Sized sent = begin_whole_send(ends.client, unread);
  ends.run_both_until([&] {
    return sent.done() && ends.server.statistics().pinned_bytes == idle_size<Socket> &&
           ends.client.statistics().pinned_bytes == idle_size<Socket>;
  });
  check_receives(ends, ends.server, unread);
  stream_until_grown(ends);
}

template <class Socket>
void check_new_socket_gets_room() {
  TwoContexts<Socket> ends;
  stream_until_grown(ends);
  const PinLimit limit(pinned_memory().used);
  Socket served;
  Socket calling;
  ends.join(served, calling);
  ends.check_carries(ends.client, ends.server);
}

template <class Socket>
void check_full_server(TransportPolicy policy, bool is_quiet) {
  const char* const quiet = is_quiet ? "ASIO_RDMA_QUIET=1" : "ASIO_RDMA_QUIET=0";
  if (!in_new_process_with("TEST_ALONE", quiet)) return;
  constexpr std::size_t room = 5;
  Crowd<Socket> crowd(room * idle_size<Socket> >> 10, {.fallback = {policy, 1h, 0s, 7398}});
  for (std::size_t count = 0; count < room; ++count) REQUIRE(crowd.connect() == success);
  for (int count = 0; count < 2; ++count) {
    const error_code error = crowd.connect();
    if (policy == TransportPolicy::prefer_rdma) {
      CHECK(crowd.clients.back().fallback_reason() == error::server_full);
      crowd.check_echo(crowd.clients.back(), 100);
    } else {
      CHECK(error == error::server_full);
      CHECK(error == std::errc::connection_refused);
    }
  }
  CHECK(crowd.report().accepted_by_rdma == room);
  CHECK(crowd.report().accepted_by_tcp == (policy == TransportPolicy::prefer_rdma ? 2 : 0));
  CHECK(crowd.report().refused_for_memory == 2);
  CHECK(count_of("ulimit -l", crowd.servers_output()) == (is_quiet ? 0 : 1));

  crowd.clients.pop_front();
  wait_for([&] { return crowd.report().pinned_by_kernel < room * idle_size<Socket>; });
  REQUIRE(crowd.connect() == success);
  CHECK(crowd.clients.back().uses_rdma());
}

}  // namespace

TEST_CASE("an ordinary user's server holds 500 streams, and four busy ones" * only_rdma *
          doctest::timeout(600)) {
  if (in_new_process_with("TEST_ALONE")) check_crowd_fits<Stream>(500, idle_size<Stream>);
}

TEST_CASE("an ordinary user's server holds 350 message sockets, and four busy ones" * only_rdma *
          doctest::timeout(600)) {
  if (!in_new_process_with("TEST_ALONE")) return;
  check_crowd_fits<MessageSocket>(350, idle_size<MessageSocket>);
}

TEST_CASE("with no optional memory, both ends write first, and any size arrives" * only_rdma) {
  check_both_write_first<Stream>();
  check_both_write_first<MessageSocket>();
}

TEST_CASE("a socket that falls idle gives its buffers back, also with bytes unread" * only_rdma) {
  check_unread_bytes_outlast_the_buffers<Stream>();
  check_unread_bytes_outlast_the_buffers<MessageSocket>();
}

TEST_CASE("at the limit a new socket gets the room of another's large buffers" * only_rdma) {
  check_new_socket_gets_room<Stream>();
  check_new_socket_gets_room<MessageSocket>();
}

TEST_CASE("with no optional memory, a non-blocking send reaches a peer that looks seldom" *
          only_rdma) {
  TwoContexts<MessageSocket> ends;
  const PinLimit limit(pinned_memory().used);
  const Bytes bytes = pattern(20'000);
  std::jthread receiver([&] {
    ends.server.non_blocking(true);
    error_code error;
    Message message;
    while (!(message = ends.server.receive_message(error)) && error == asio::error::would_block) {
      std::this_thread::sleep_for(100ms);
    }
    CHECK((bytes_of(message.data()) == bytes));
  });
  ends.client.non_blocking(true);
  error_code error;
  wait_for([&] { return ends.client.send(asio::buffer(bytes), error) != 0; });
}

TEST_CASE("a full server tells its clients why, and says so once" * only_rdma) {
  check_full_server<Stream>(TransportPolicy::rdma_only, false);
}

TEST_CASE("a full server that is to be quiet still tells its clients why" * only_rdma) {
  check_full_server<MessageSocket>(TransportPolicy::rdma_only, true);
}

TEST_CASE("a full server serves further clients by TCP, which know why" * only_rdma) {
  check_full_server<Stream>(TransportPolicy::prefer_rdma, true);
}

}  // namespace asio_rdma::test
