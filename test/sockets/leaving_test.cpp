// What becomes of accepted bytes when one end leaves.

#include "support/departure.hpp"
#include "support/message_sockets.hpp"

namespace asio_rdma::test {
namespace {

/// Queue pairs, or on TCP descriptors.
std::size_t connections_held() {
  const std::string kind = on_tcp() ? " descriptors " : " lqpn ";
  const std::string resources = resources_in_use();
  return std::stoul(resources.substr(resources.find(kind) + kind.size()));
}

}  // namespace

TEST_CASE_TEMPLATE("a late reader gets every byte and eof, however the writer has left", Socket,
                   Stream, MessageSocket) {
  if (play_departing_process<Socket>()) return;
  for (int way = 0; way < Departure::way_count; ++way) {
    check_departure<Socket>({.way = way, .sends = sends_to_fill<Socket>()});
  }
  check_departure<Socket>({.way = Departure::close_and_stop,
                           .sends = sends_to_fill<Socket>(),
                           .leaves_bytes_unread = true});
}

TEST_CASE_TEMPLATE("a context ends amid a send, with the peer's goodbye still unread" *
                       doctest::timeout(30),
                   Socket, Stream, MessageSocket) {
  const Bytes large(16 << 20);
  Bytes room(1);
  TwoContexts<Socket> ends({.linger = 0s});
  const Sized received = begin_receive(ends.server, room);
  begin_send(ends.server, asio::buffer(large));
  ends.near->run_for(0s);
  ends.client.close();
  ends.far.run_dry();
  ends.server = {};
  ends.acceptor.reset();
  ends.near.reset();
  CHECK_FALSE(received.done());
}

TEST_CASE_TEMPLATE("a reader that is slower than linger gets every byte and eof", Socket, Stream,
                   MessageSocket) {
  constexpr auto linger = 500ms;
  TwoContexts<Socket> ends({.linger = linger});
  const std::size_t accepted =
      send_while_accepted(*ends.near, ends.far, ends.server, {.sends = sends_to_fill<Socket>()});
  ends.server.close();
  Bytes received;
  Bytes room(8000);
  for (int step = 0; step < 4 && received.size() < accepted; ++step) {
    const std::size_t size = ends.far.value_of(begin_receive(ends.client, room));
    received.insert(received.end(), room.data(), room.data() + size);
    ends.near->run_for(linger);
  }
  ends.near->run_dry();
  CHECK(receive_rest(ends.far, ends.client, received) == asio::error::eof);
  CHECK((received == pattern(accepted)));
}

TEST_CASE_TEMPLATE("a closed socket soon lets go of its connection, though its peer does not read",
                   Socket, Stream, MessageSocket) {
  TwoContexts<Socket> ends({.linger = 0s});
  const std::size_t accepted =
      send_while_accepted(ends.far, *ends.near, ends.client, {.sends = sends_to_fill<Socket>()});
  const std::size_t with_both_ends = connections_held();
  ends.client.close();
  ends.far.run_dry();
  wait_for([&] { return connections_held() < with_both_ends; });
  check_late_reader(*ends.near, ends.server, accepted);
}

TEST_CASE("close() in the middle of a large receive delivers the completed sends") {
  const Bytes large(32 << 20, 1);
  Bytes room(large.size());
  TwoContexts<MessageSocket> ends;
  begin_send(ends.client, asio::buffer(large));
  const Sized received = begin_receive(ends.server, room);
  const volatile std::uint8_t& first = room[0];
  while (first == 0) {
    ends.near->run_for(0s);
    ends.far.run_for(0s);
  }
  Bed idle;  // The large message moves on only while its sender's context runs.
  const std::size_t accepted =
      send_while_accepted(*ends.near, idle, ends.server, {.send_size = 100, .sends = 24});
  REQUIRE_FALSE(received.done());
  ends.server.close();
  CHECK(ends.near->await(received).error() == asio::error::operation_aborted);
  Bytes arrived;
  const error_code end = receive_rest(ends.far, ends.client, arrived);
  CHECK((end == asio::error::eof || end == asio::error::connection_reset));
  CHECK(arrived.size() == accepted);
  CHECK((arrived == pattern(accepted)));
}

TEST_CASE("async_close gives broken_pipe exactly if the peer's shutdown dropped messages") {
  for (const std::size_t taken : {1U, 10U}) {
    CAPTURE(taken);
    MessageSockets sockets;
    for (std::size_t size = 0; size < 10; ++size) {
      sockets.value_of(sockets.start_send(sockets.client, size));
    }
    for (std::size_t size = 0; size < taken; ++size) sockets.check_receives(sockets.server, size);
    sockets.server.shutdown(MessageSocket::shutdown_receive);
    // This message follows the news of the shutdown.
    sockets.start_send(sockets.server, 3);
    sockets.check_receives(sockets.client, 3);
    CHECK(sockets.await(MessageSockets::start_close(sockets.client)).error() ==
          (taken == 10 ? success : asio::error::broken_pipe));
  }
}

}  // namespace asio_rdma::test
