// Calls, their bodies and their replies.

#include "faults/support/child.hpp"
#include "support/call_sockets.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::size_t mebibyte = 1 << 20;
constexpr std::size_t usual_limit_in_kibibytes = 8192;

/// Answers calls in batches, the last of each first.
struct Reverser {
  void serve() {
    socket.async_next_call([this](error_code error, Call call) {
      if (error) return;
      held.push_back(std::move(call));
      most_held = std::max(most_held, held.size());
      if (--left == 0 || held.size() == 128) {
        for (; !held.empty(); held.pop_back()) {
          held.back().async_reply(held.back().head(), [](error_code sent) { CHECK(!sent); });
        }
      }
      if (left != 0) serve();
    });
  }

  CallSocket& socket;
  std::size_t left;
  std::vector<Call> held{};
  std::size_t most_held = 0;
};

}  // namespace

TEST_CASE(
    "calls begun at once in both directions, and answered out of order, get their own replies" *
    doctest::timeout(900)) {
  if (!as_user_limited_to(usual_limit_in_kibibytes)) return;
  CallSockets ends({.timeout = 0s});
  std::vector<std::uint64_t> numbers(on_tcp() || wants_full_size() ? 100'000 : 2'000);
  std::size_t right = 0;
  for (std::size_t index = 0; index < numbers.size(); ++index) {
    numbers[index] = index;
    const asio::const_buffer head(&numbers[index], sizeof numbers[index]);
    for (CallSocket* const socket : {&ends.client, &ends.server}) {
      socket->async_call(head, [&right, head](error_code error, const Reply& reply) {
        if (!error && text_of(reply.head()) == text_of(head)) ++right;
      });
    }
  }
  std::array reversers{Reverser{ends.client, numbers.size()},
                       Reverser{ends.server, numbers.size()}};
  for (Reverser& each : reversers) each.serve();
  ends.run_dry();
  CHECK(right == 2 * numbers.size());
  CHECK(reversers[0].most_held == 128);
}

TEST_CASE("a callee gets max_calls at once, and the rest wait at the caller") {
  CallSockets ends({.max_calls = 3});
  std::vector<Outcome<Reply>> replies;
  for (std::size_t number = 0; number < 50; ++number) {
    replies.push_back(ends.start_call(number, 10'000));
  }
  std::array held{ends.next_call(), ends.next_call(), ends.next_call()};
  const Outcome<Call> fourth;
  ends.server.async_next_call(fourth);
  ends.run_for(50ms);
  CHECK_FALSE(fourth.done());
  CHECK(ends.server.socket().statistics().bytes_received < 31'000);

  ends.start_reply(held[1]);
  ends.check_reply(replies[1], 1);
  CHECK(ends.number_of(ends.value_of(fourth)) == 3);
  CHECK(ends.await(replies[3]).error() == error::call_dropped);
}

TEST_CASE("bodies of any size arrive whole, and on RDMA the large ones are not copied" *
          doctest::timeout(900)) {
  if (!as_user_limited_to(usual_limit_in_kibibytes)) return;
  CallSockets ends({.timeout = 10min});
  const std::size_t largest = (wants_full_size() ? 256 : 5) * mebibyte;
  for (const std::size_t size : std::array<std::size_t, 9>{
           0, 1, 16'384, 16'385, 300'000, mebibyte - 1, mebibyte, mebibyte + 1, largest}) {
    CAPTURE(size);
    const auto copied = [&] {
      return ends.client.socket().statistics().bytes_copied +
             ends.server.socket().statistics().bytes_copied;
    };
    const std::uint64_t before = copied();
    const asio::mutable_buffer room = ends.keep(Bytes(size % 2 == 0 ? size : 0));
    const Outcome<Reply> replied = ends.start_call(size, size, {.reply_body = room});
    const Bytes& body = *std::next(ends.memory.rbegin());
    Call call = ends.next_call();
    REQUIRE(call.body_size() == size);

    const asio::mutable_buffer whole = ends.keep(Bytes(size));
    const Sized received;
    call.async_receive_body(
        std::array<asio::mutable_buffer, 2>{asio::buffer(whole, size / 3), whole + size / 3},
        received);
    CHECK(ends.value_of(received) == size);
    CHECK((ends.memory.back() == body));
    call.async_reply(call.head(), whole, Outcome<>());
    const Reply reply = ends.value_of(replied);
    CHECK((bytes_of(reply.body()) == body));
    CHECK((room.size() == 0 || reply.body().data() == room.data()));
    if (!on_tcp() && size >= mebibyte) CHECK(copied() - before < 20'000 + size / 1000);
    ends.run_dry();
    ends.memory.clear();
  }
}

TEST_CASE("a small call waits for at most two pieces of a body, either way") {
  CallSockets ends;
  constexpr std::size_t size = 12 * mebibyte;
  bool is_upload = false;
  SUBCASE("of a call") { is_upload = true; }
  SUBCASE("of a reply") {}
  const Outcome<Reply> large = ends.start_call(1, is_upload ? size : 0);
  Call slow = ends.next_call();
  is_upload ? static_cast<void>(ends.start_receive(slow))
            : static_cast<void>(ends.start_reply(slow, size));
  const MessageSocket& receiver = (is_upload ? ends.server : ends.client).socket();
  const auto pieces = [&] { return receiver.statistics().bytes_received / mebibyte; };

  std::size_t small_calls = 0;
  for (; pieces() < 12; ++small_calls) {
    const std::uint64_t before = pieces();
    const Outcome<Reply> small = ends.start_call(2);
    Call call = ends.next_call();
    // Only the way that the body takes counts.
    const std::uint64_t since = is_upload ? before : pieces();
    if (is_upload) CHECK(pieces() - since <= 2);
    ends.start_reply(call);
    ends.check_reply(small, 2);
    if (!is_upload) CHECK(pieces() - since <= 2);
  }
  CHECK(small_calls >= 3);
}

TEST_CASE("a body that is never asked for is never transferred") {
  CallSockets ends;
  const Outcome<Reply> replied = ends.start_call(1, 3 * mebibyte);
  Call call = ends.next_call();
  ends.start_reply(call);
  ends.check_reply(replied, 1);
  CHECK(ends.client.socket().statistics().bytes_sent < 200);
}

TEST_CASE("a reply in the middle of a body ends the receive, and nothing else") {
  CallSockets ends;
  const Outcome<Reply> replied = ends.start_call(1, 8 * mebibyte);
  Call call = ends.next_call();
  const Sized received = ends.start_receive(call);
  ends.run_until([&] { return ends.server.socket().statistics().bytes_received > mebibyte; });
  ends.start_reply(call);
  ends.check_reply(replied, 1);
  CHECK(ends.await(received).error() == asio::error::operation_aborted);
  ends.check_usable();
}

TEST_CASE("what does not fit gives message_size, and harms nothing") {
  CallSockets ends({.max_head_size = 10, .max_allocation = 50'000});
  const Bytes eleven(11);
  const Outcome<Reply> refused;
  ends.client.async_call(asio::buffer(eleven), refused);
  CHECK(ends.await(refused).error() == asio::error::message_size);

  Bytes small_room(5);
  const Outcome<Reply> replied =
      ends.start_call(1, 20'000, {.reply_body = asio::buffer(small_room)});
  Call call = ends.next_call();
  const Sized too_small;
  call.async_receive_body(asio::buffer(small_room), too_small);
  CHECK(ends.await(too_small).error() == asio::error::message_size);
  CHECK(ends.value_of(ends.start_receive(call)) == 20'000);
  CHECK(ends.await(ends.start_receive(call)).error() == asio::error::already_started);
  const Outcome<> too_long;
  call.async_reply(asio::buffer(eleven), too_long);
  CHECK(ends.await(too_long).error() == asio::error::message_size);
  ends.start_reply(call, 50'000);
  ends.check_reply(replied, 1, 50'000);
  CHECK((small_room == Bytes(5)));
  CHECK(ends.await(ends.start_reply(call)).error() == asio::error::already_started);

  const Outcome<Reply> unwanted = ends.start_call(2);
  call = ends.next_call();
  ends.start_reply(call, 50'001);
  CHECK(ends.await(unwanted).error() == asio::error::message_size);
  ends.check_usable();
}

TEST_CASE("calls work within a small max_message_size, and a small max_allocation") {
  CallSockets ends({}, {.max_message_size = 1000, .max_allocation = 1});
  ends.check_usable();
}

TEST_CASE("a reply's head may lie in a Call that is gone, and a Reply outlives its context") {
  Reply kept;
  {
    CallSockets ends;
    std::vector<Outcome<Reply>> replies;
    std::vector<Call> calls;
    for (std::size_t number = 0; number < 20; ++number) replies.push_back(ends.start_call(number));
    while (calls.size() < 20) calls.push_back(ends.next_call());
    for (Call& call : calls) ends.start_reply(call);
    calls.clear();
    for (std::size_t number = 0; number < 19; ++number) ends.check_reply(replies[number], number);
    kept = ends.value_of(replies.back());
  }
  CHECK(text_of(kept.head()) == "19");
}

TEST_CASE("a large head may be sent back as the body by a Call that is then destroyed") {
  CallSockets ends({.max_head_size = 40'000});
  const Bytes head = pattern(40'000);
  const Outcome<Reply> replied;
  ends.client.async_call(asio::buffer(head), replied);
  {
    Call call = ends.next_call();
    call.async_reply(asio::const_buffer(), call.head(), Outcome<>());
  }
  ends.keep(Bytes(40'000));
  CHECK((bytes_of(ends.value_of(replied).body()) == head));
}

TEST_CASE("run() returns once no operation of an open call socket is pending") {
  CallSockets ends;
  ends.run_dry();
  ends.check_usable();
  ends.run_dry();
  const Outcome<Reply> late = ends.start_call(1, 0, {.timeout = 10ms});
  ends.run_dry();
  CHECK(late.error() == asio::error::timed_out);
  ends.check_usable();
}

}  // namespace asio_rdma::test
