// Draining, closing, and peers that are no CallSocket.

#include "support/call_sockets.hpp"

namespace asio_rdma::test {

TEST_CASE("a drain finishes the calls that were taken, and refuses all others as never seen") {
  CallSockets ends({.max_calls = 4});
  std::vector<Outcome<Reply>> replies;
  for (std::size_t number = 0; number < 10; ++number) replies.push_back(ends.start_call(number));
  std::array taken{ends.next_call(), ends.next_call()};
  const Outcome<> drained;
  ends.server.async_drain(drained);
  const Outcome<Call> none;
  ends.server.async_next_call(none);
  CHECK(ends.await(none).error() == error::draining);
  for (std::size_t number = 2; number < 10; ++number) {
    CHECK(ends.await(replies[number]).error() == error::draining);
  }
  CHECK_FALSE(drained.done());

  ends.start_reply(taken[1], 3 << 20);
  ends.start_reply(taken[0], 10);
  CHECK(ends.await(drained).error() == success);
  CHECK_FALSE(ends.server.is_open());
  ends.check_reply(replies[0], 0, 10);
  ends.check_reply(replies[1], 1, 3 << 20);
  ends.run_dry();
  CHECK(ends.await(ends.start_call(10)).error() == error::draining);
}

TEST_CASE("a drain needs nothing of an idle client, whose later calls get the same promise") {
  CallSockets ends;
  SUBCASE("that has called") { ends.check_usable(); }
  SUBCASE("that has not") {}
  const Outcome<> drained;
  ends.server.async_drain(drained);
  CHECK(ends.await(drained).error() == success);
  ends.run_dry();
  CHECK(ends.await(ends.start_call(1)).error() == error::draining);
}

TEST_CASE("a drain is not held up by a client that has cancelled many calls, and reads no more") {
  CallSockets ends;
  std::array<asio::cancellation_signal, 100> signals;
  std::vector<Call> held;
  for (asio::cancellation_signal& signal : signals) {
    ends.client.async_call(ends.head_of(1),
                           asio::bind_cancellation_slot(signal.slot(), Outcome<Reply>()));
    held.push_back(ends.next_call());
  }
  for (asio::cancellation_signal& signal : signals) signal.emit(asio::cancellation_type::terminal);
  ends.run_until([&] { return held.back().is_abandoned(); });
  held.clear();
  const Outcome<> drained;
  ends.server.async_drain(drained);
  CHECK(ends.await(drained).error() == success);
  CHECK(ends.await(ends.start_call(2)).error() == error::draining);
}

TEST_CASE("a drain waits for this end's own calls, and both ends may drain at once") {
  CallSockets ends;
  const Outcome<Reply> replied = ends.start_call(1);
  Call call = ends.next_call();
  const std::array<Outcome<>, 2> drained;
  ends.client.async_drain(drained[0]);
  ends.server.async_drain(drained[1]);
  ends.run_for(20ms);
  ends.start_reply(call, 50'000);
  ends.check_reply(replied, 1, 50'000);
  for (const Outcome<>& each : drained) CHECK(ends.await(each).error() == success);
}

TEST_CASE("close() aborts what is pending, and delivers the replies that have completed") {
  CallSockets ends;
  const Outcome<Reply> answered = ends.start_call(1);
  const Outcome<Reply> unanswered = ends.start_call(2);
  Call first = ends.next_call();
  Call second = ends.next_call();
  const Outcome<Call> third;
  ends.server.async_next_call(third);
  ends.await(ends.start_reply(first, 100));
  ends.server.close();
  CHECK(ends.await(third).error() == asio::error::operation_aborted);
  CHECK(second.is_abandoned());
  CHECK(ends.await(ends.start_reply(second)).error() == asio::error::bad_descriptor);
  ends.check_reply(answered, 1, 100);
  CHECK(ends.await(unanswered).error() == asio::error::eof);
  CHECK_FALSE(ends.client.is_open());
}

TEST_CASE("a call socket without a connection gives bad_descriptor") {
  CallSockets ends;
  SUBCASE("moved from") { const CallSocket taken = std::move(ends.client); }
  SUBCASE("never connected") { ends.client = CallSocket(MessageSocket(ends.io)); }
  CHECK(ends.await(ends.start_call(1)).error() == asio::error::bad_descriptor);
  CHECK_FALSE(ends.client.socket().is_open());
}

TEST_CASE(
    "the end of the context destroys handlers that own their socket, and a Call outlives it") {
  std::weak_ptr<CallSocket> watched;
  Call kept;
  {
    CallSockets ends;
    const auto socket = std::make_shared<CallSocket>(std::move(ends.client));
    watched = socket;
    socket->async_call(ends.head_of(1), [socket](error_code, Reply) { FAIL("it was called"); });
    kept = ends.next_call();
  }
  CHECK(watched.expired());
  CHECK(CallSockets::number_of(kept) == 1);
}

TEST_CASE("a peer that is no CallSocket is named as such") {
  CallSockets ends;
  auto [calling, plain] = ends.connect_pair({.connect_timeout = 2s});
  ends.client = CallSocket(std::move(calling));
  const Outcome<Reply> replied = ends.start_call(1);
  const Outcome<Message> received;
  plain.async_receive_message(received);
  const Message hello = ends.value_of(received);
  std::string rule = "no CallSocket's hello";
  SUBCASE("it sends text") { plain.async_send(asio::buffer("GET / HTTP/1.1"), Sized()); }
  SUBCASE("it sends much") { plain.async_send(ends.keep(Bytes(8 << 20)), Sized()); }
  SUBCASE("it echoes") {
    plain.async_send(hello.data(), Sized());
    rule = "own hello back";
  }
  SUBCASE("it is silent") { rule = "no hello within 2 s"; }
  CHECK(ends.await(replied).error() == error::not_a_call_socket);
  CHECK_CONTAINS(ends.client.socket().diagnostic(), rule);
  CHECK(ends.client.socket().statistics().bytes_received < 100);
}

TEST_CASE("a peer that breaks a rule is cut off, and the diagnostic names the rule") {
  CallSockets ends;
  auto [forger, accepted] = ends.connect_pair();
  ends.server = CallSocket(std::move(accepted), {.max_calls = 2, .max_head_size = 100});
  const auto send = [&, &socket = forger](Bytes start, std::size_t size = 24) {
    start.resize(size);
    socket.async_send(ends.keep(std::move(start)), Sized());
  };
  const auto call = [](std::uint8_t id, std::uint8_t head_size = 0) {
    return Bytes{1, 0, 0, id, 0, 0, 0, head_size, 0, 0, 0, 0, 0, 0, 0, 0, 0xff};
  };
  send({'A', 'R', 'C', 'S', 1, 0, 0, 1, 0, 0, 0, 99, 0, 1});
  send(call(0));
  const Call held = ends.next_call();
  std::string rule;
  SUBCASE("a repeated id") { send(call(0)), rule = "repeated the id 0"; }
  SUBCASE("too many calls") { send(call(2)), rule = "beyond max_calls"; }
  SUBCASE("an unknown id") { send({2, 0, 0, 7}), rule = "unknown id 7"; }
  SUBCASE("an oversized head") { send(call(1, 101), 125), rule = "above max_head_size"; }
  SUBCASE("a huge one") { send(call(1), 8 << 20), rule = "above max_head_size"; }
  SUBCASE("a piece that nobody wants") { send({6}), rule = "not fetched"; }
  const Outcome<Call> next;
  ends.server.async_next_call(next);
  CHECK(ends.await(next).error() == error::protocol_violation);
  CHECK_CONTAINS(ends.server.socket().diagnostic(), rule);
  CHECK(ends.server.socket().statistics().bytes_received < 200);
}

}  // namespace asio_rdma::test
