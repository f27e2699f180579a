// A message socket on TCP, against a peer that is played by hand.

#include "support/message_sockets.hpp"

namespace asio_rdma::test {
namespace {

using namespace std::string_view_literals;

constexpr auto default_hello = "ARMC\2\0\0\x20\0\0\x20\0\0\2\0\0\0\0\0\0\x40\0\0\0"sv;

struct TcpPeer : MessageSockets {
  explicit TcpPeer(MessageOptions options = {}) {
    options.fallback.policy = TransportPolicy::tcp_only;
    MessageAcceptor acceptor(io, {rdma_address(), 0}, options);
    peer.connect(acceptor.local_endpoint());
    const Outcome<MessageSocket> accepted;
    acceptor.async_accept(accepted);
    served = value_of(accepted);
  }

  void say(std::string_view bytes) { asio::write(peer, asio::buffer(bytes)); }
  /// All that comes before the connection's end.
  std::string hear_all() {
    std::string heard;
    const Sized done;
    asio::async_read(peer, asio::dynamic_buffer(heard), done);
    CHECK(await(done).error() == asio::error::eof);
    return heard;
  }

  asio::ip::tcp::socket peer{io};
  MessageSocket served;
};

}  // namespace

TEST_CASE_FIXTURE(TcpPeer,
                  "on TCP the wire has the hello, each size and message, and the two marks") {
  CHECK_FALSE(served.uses_rdma());
  CHECK(served.fallback_reason() == error::tcp_by_policy);
  CHECK_FALSE(served.domain());
  say(default_hello);
  say("\0\0\0\0\0\0\0\1x"sv);
  CHECK(error_of_receive(served) == success);
  served.async_send(asio::buffer("abc", 3), Sized());
  served.async_send(asio::const_buffer(), Sized());
  served.shutdown(MessageSocket::shutdown_send);
  served.close();
  CHECK(hear_all() == std::string(default_hello)
                          .append("\0\0\0\0\0\0\0\3abc\0\0\0\0\0\0\0\0"sv)
                          .append(8, '\xff')
                          .append("\xff\xff\xff\xfe\0\0\0\1"sv));
}

TEST_CASE("on TCP a peer of another kind is named, at once or after connect_timeout") {
  TcpPeer bed({.connect_timeout = 300ms});
  error_code expected = asio::error::timed_out;
  SUBCASE("a silent one") {}
  SUBCASE("one that talks") {
    bed.say("GET");
    expected = error::not_a_message_socket;
  }
  const Sized sent = bed.start_send(bed.served, 1);
  CHECK(bed.error_of_receive(bed.served) == expected);
  CHECK(bed.await(sent).error() == expected);
  CHECK_CONTAINS(bed.served.diagnostic(), "no MessageSocket's hello");
}

TEST_CASE("on TCP no part of a message is delivered, however the peer fails") {
  TcpPeer bed({.max_message_size = 1 << 20, .send_timeout = 200ms});
  bed.say(default_hello);
  bed.say("\0\0\0\0\0\0\0\1x"sv);
  error_code expected = asio::error::connection_reset;
  const char* words = "end mark";
  SUBCASE("it leaves between messages") { bed.peer.shutdown(Stream::shutdown_send); }
  SUBCASE("it leaves within one") {
    bed.say("\0\0\0\0\0\1\0\0abc"sv);
    bed.peer.shutdown(Stream::shutdown_send);
  }
  SUBCASE("it stalls within one") {
    bed.say("\0\0\0\0\0\1\0\0abc"sv);
    expected = asio::error::timed_out;
    words = "send_timeout";
  }
  SUBCASE("it claims an absurd size") {
    bed.say("\1\0\0\0\0\0\0\0"sv);
    expected = error::protocol_violation;
    words = "above max_message_size";
  }
  CHECK(bed.value_of(bed.start_receive(bed.served)).data().size() == 1);
  const Outcome<Message> cut_off = bed.await(bed.start_receive(bed.served));
  CHECK(cut_off.error() == expected);
  CHECK(cut_off.result().data().size() == 0);
  CHECK(bed.error_of_receive(bed.served) == expected);
  CHECK_CONTAINS(bed.served.diagnostic(), words);
}

TEST_CASE_FIXTURE(TcpPeer, "on TCP a close in the middle of a send leaves the end mark out") {
  say(default_hello);
  const Sized sent = start_send(served, 16 << 20);
  run_until([&] { return served.statistics().posted_operations == 1; });
  served.close();
  CHECK(await(sent).error() == asio::error::operation_aborted);
  const std::string heard = hear_all();
  CHECK(heard.size() < 16 << 20);
  CHECK_FALSE(heard.ends_with(std::string(8, '\xff')));
}

TEST_CASE("on TCP two ends that close with large sends pending do not wait for each other") {
  MessageSockets sockets({.fallback = {TransportPolicy::tcp_only}});
  sockets.start_send(sockets.client, 8 << 20);
  sockets.start_send(sockets.server, 8 << 20);
  const std::array closes{sockets.start_close(sockets.client), sockets.start_close(sockets.server)};
  // Either end may hear that its message was dropped before it leaves.
  for (const Outcome<>& each : closes) {
    const error_code error = sockets.await(each).error();
    CHECK_MESSAGE((!error || error == asio::error::broken_pipe), error.message());
  }
}

}  // namespace asio_rdma::test
