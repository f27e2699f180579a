// Deadlines and cancellations end one call.

#include <filesystem>

#include "support/call_sockets.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {
namespace {

using std::chrono::steady_clock;

/// Even a slow guest moves one of these in far less than the second that it may be held.
const MessageOptions with_small_pieces{.max_message_size = 256 << 10};

/// A server that stops for as long as only `far` runs.
struct CallsOnTwoContexts : TwoContexts<MessageSocket> {
  explicit CallsOnTwoContexts(const MessageOptions& below = {}) : TwoContexts(below) {}

  Call next_call() {
    const Outcome<Call> arrived;
    callee.async_next_call(arrived);
    run_both_until([&] { return arrived.done(); });
    return near->value_of(arrived);
  }

  void check_usable() {
    const Outcome<Reply> replied;
    caller.async_call(asio::buffer("last"), replied);
    Call call = next_call();
    while (call.head().size() != sizeof "last") call = next_call();
    call.async_reply(call.head(), Outcome<>());
    run_both_until([&] { return replied.done(); });
    CHECK(replied.error() == success);
  }

  Bytes body = Bytes(16 << 20, 1);
  Bytes room = Bytes(16 << 20);
  CallSocket caller{std::move(client)};
  CallSocket callee{std::move(server)};
};

}  // namespace

TEST_CASE("the time left travels with a call") {
  CallSockets ends({.timeout = 1h});
  ends.start_call(1);
  ends.start_call(2, 0, {.timeout = 10min});
  ends.start_call(3, 0, {.timeout = steady_clock::duration::max()});
  const auto minutes_left = [&] {
    return std::chrono::round<std::chrono::minutes>(ends.next_call().deadline() -
                                                    steady_clock::now());
  };
  CHECK(minutes_left() == 1h);
  CHECK(minutes_left() == 10min);
  CHECK(ends.next_call().deadline() == steady_clock::time_point::max());
  CHECK(ends.await(ends.start_call(4, 0, {.timeout = -1s})).error() == asio::error::timed_out);
}

TEST_CASE("a late reply is dropped, and never meets the next call") {
  CallSockets ends({.max_calls = 1});
  ends.check_usable();
  asio::cancellation_signal signal;
  const Outcome<Reply> first;
  ends.client.async_call(ends.head_of(1), asio::bind_cancellation_slot(signal.slot(), first));
  Call call = ends.next_call();
  CHECK_FALSE(call.is_abandoned());
  signal.emit(asio::cancellation_type::total);
  ends.run_for(10ms);
  CHECK_FALSE(first.done());
  signal.emit(asio::cancellation_type::terminal);

  const Outcome<Reply> second = ends.start_call(2);
  SUBCASE("it crosses the cancellation") {}
  SUBCASE("the callee knows") {
    ends.run_until([&] { return call.is_abandoned(); });
  }
  CHECK(ends.await(ends.start_reply(call, 5)).error() == success);
  CHECK(ends.await(first).error() == asio::error::operation_aborted);
  call = ends.next_call();
  ends.start_reply(call, 7);
  ends.check_reply(second, 2, 7);
}

TEST_CASE("calls that wait for a place end at their own deadlines, and are never seen") {
  CallSockets ends({.max_calls = 1});
  const Outcome<Reply> first = ends.start_call(0);
  Call held = ends.next_call();
  const Outcome<Reply> patient = ends.start_call(1);
  CHECK(ends.await(ends.start_call(2, 0, {.timeout = 10ms})).error() == asio::error::timed_out);
  ends.start_reply(held);
  ends.check_reply(first, 0);
  CHECK(ends.number_of(ends.next_call()) == 1);
  ends.start_call(3);
  CHECK(ends.number_of(ends.next_call()) == 3);
}

TEST_CASE("a cancellation at any point ends only that call, and frees its buffers") {
  CallSockets ends({}, with_small_pieces);
  constexpr std::size_t size = 700'000;
  Bytes servers_room(size);
  std::size_t cancelled = 0;
  // Each round lets more handlers run before it cancels, until the call is quicker.
  for (std::size_t handlers = 0, was_whole = 0; was_whole == 0; handlers += 1 + handlers / 4) {
    CAPTURE(handlers);
    Bytes body(size, 1);
    Bytes room(size);
    Call call;
    bool is_served = false;
    asio::cancellation_signal no_more_calls;
    const auto serve = [&](error_code error, Call arrived) {
      is_served = static_cast<bool>(error);
      if (error) return;
      call = std::move(arrived);
      call.async_receive_body(asio::buffer(servers_room), [&](error_code received, std::size_t) {
        if (!received) CHECK(std::ranges::count(servers_room, 1) == size);
        call.async_reply(call.head(), asio::buffer(servers_room), [&](error_code sent) {
          CHECK(sent == success);
          is_served = true;
        });
      });
    };
    ends.server.async_next_call(asio::bind_cancellation_slot(no_more_calls.slot(), serve));

    asio::cancellation_signal signal;
    const Outcome<Reply> replied;
    ends.client.async_call(ends.head_of(1), {asio::buffer(body), asio::buffer(room)},
                           asio::bind_cancellation_slot(signal.slot(), replied));
    std::size_t ran = 0;
    ends.run_until([&] { return replied.done() || ran++ >= handlers; });
    signal.emit(asio::cancellation_type::terminal);
    was_whole = ends.await(replied).error() ? 0 : 1;
    if (was_whole == 0) CHECK(replied.error() == asio::error::operation_aborted);
    cancelled += 1 - was_whole;

    std::ranges::fill(body, 2);
    std::ranges::fill(room, 2);
    no_more_calls.emit(asio::cancellation_type::total);
    ends.run_until([&] { return is_served; });
    ends.check_usable();
    CHECK((room == body));
  }
  CHECK(cancelled > 5);
}

TEST_CASE("the callee's receive ends with the caller's cancellation, or with its own") {
  CallSockets ends({}, with_small_pieces);
  asio::cancellation_signal signal;
  const Outcome<Reply> replied;
  ends.client.async_call(ends.head_of(1), {.body = ends.keep(Bytes(8 << 20))},
                         asio::bind_cancellation_slot(signal.slot(), replied));
  Call call = ends.next_call();
  asio::cancellation_signal own;
  const Sized received;
  call.async_receive_body(ends.keep(Bytes(8 << 20)),
                          asio::bind_cancellation_slot(own.slot(), received));
  SUBCASE("the caller's") {
    signal.emit(asio::cancellation_type::terminal);
    CHECK(ends.await(received).error() == error::call_dropped);
  }
  SUBCASE("its own") {
    own.emit(asio::cancellation_type::terminal);
    CHECK(ends.await(received).error() == asio::error::operation_aborted);
    ends.start_reply(call, 3);
    ends.check_reply(replied, 1, 3);
  }
  ends.check_usable();
}

TEST_CASE("a stopped peer costs small calls their deadlines, and not the socket") {
  CallsOnTwoContexts ends;
  ends.check_usable();
  std::vector<Outcome<Reply>> replies(300);
  for (const Outcome<Reply>& each : replies) {
    ends.caller.async_call(asio::const_buffer(),
                           {.body = asio::buffer(ends.body, 16'000), .timeout = 100ms}, each);
  }
  for (const Outcome<Reply>& each : replies) {
    CHECK(ends.far.await(each).error() == asio::error::timed_out);
  }
  // On TCP, a message that is partly in the kernel cannot be taken back.
  on_tcp() ? ends.far.run_for(1200ms) : ends.far.run_dry();
  ends.check_usable();
}

TEST_CASE(
    "run() returns after the deadline of a call whose callee stopped before the first piece") {
  CallsOnTwoContexts ends;
  asio::cancellation_signal signal;
  const Outcome<Reply> replied;
  ends.caller.async_call(asio::const_buffer(),
                         asio::bind_cancellation_slot(signal.slot(), replied));
  Call call = ends.next_call();
  const Outcome<> sent;
  const auto messages = [&] { return ends.caller.socket().statistics().messages_received; };
  call.async_reply(call.head(), asio::buffer(ends.body), sent);
  ends.run_both_until([&] { return ends.callee.socket().statistics().messages_sent >= 2; });
  ends.far.run_until([&] { return messages() >= 2; });
  ends.far.run_for(10ms);
  signal.emit(asio::cancellation_type::terminal);
  ends.far.run_dry();
  CHECK(replied.error() == asio::error::operation_aborted);
  ends.check_usable();
  CHECK(ends.near->await(sent).error() == success);
}

TEST_CASE("run() returns once the last abandoned Call is dropped, outside any handler") {
  CallSockets ends;
  ends.run_dry();  // Ends the hellos' timer.
  std::array<asio::cancellation_signal, 2> signals;
  std::vector<Call> held;
  for (asio::cancellation_signal& signal : signals) {
    ends.client.async_call(ends.head_of(1), {.timeout = 1h},
                           asio::bind_cancellation_slot(signal.slot(), Outcome<Reply>()));
    held.push_back(ends.next_call());
  }
  for (asio::cancellation_signal& signal : signals) signal.emit(asio::cancellation_type::terminal);
  ends.run_until([&] { return std::ranges::all_of(held, &Call::is_abandoned); });
  const auto messages = [&] { return ends.server.socket().statistics().messages_sent; };
  const std::uint64_t before = messages();
  held.pop_back();
  ends.run_until([&] { return messages() != before; });
  ends.io.poll();
  held.pop_back();
  ends.run_dry();
  ends.check_usable();
}

TEST_CASE("a caller that is idle after a cancellation still skips the piece that was under way") {
  CallSockets ends({}, with_small_pieces);
  // On TCP the piece must not fit into the kernel's buffers.
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    const int size = 32 << 10;
    const int descriptor = std::stoi(entry.path().filename());
    if (descriptor > 2) setsockopt(descriptor, SOL_SOCKET, SO_SNDBUF, &size, sizeof size);
  }
  asio::cancellation_signal signal;
  const Outcome<Reply> replied;
  ends.client.async_call(ends.head_of(1), asio::bind_cancellation_slot(signal.slot(), replied));
  Call call = ends.next_call();
  const Outcome<> sent = ends.start_reply(call, 4 << 20);
  ends.run_until([&] { return ends.client.socket().statistics().bytes_received > 500'000; });
  signal.emit(asio::cancellation_type::terminal);
  ends.run_dry();
  CHECK(sent.error() == success);
  ends.check_usable();
}

TEST_CASE("a peer that stops in the middle of a body delays the call's end by a second at most") {
  for (const bool is_upload : {false, true}) {
    CAPTURE(is_upload);
    CallsOnTwoContexts ends;
    asio::cancellation_signal signal;
    const Outcome<Reply> replied;
    const Outcome<Reply> other;
    ends.caller.async_call(
        asio::const_buffer(),
        {asio::buffer(ends.body, is_upload ? SIZE_MAX : 0), asio::buffer(ends.room)},
        asio::bind_cancellation_slot(signal.slot(), replied));
    Call call = ends.next_call();
    ends.caller.async_call(asio::const_buffer(), other);
    is_upload ? call.async_receive_body(asio::buffer(ends.room), Sized())
              : call.async_reply(call.head(), asio::buffer(ends.body), Outcome<>());
    const MessageSocket& receiver = (is_upload ? ends.callee : ends.caller).socket();
    ends.run_both_until([&] { return receiver.statistics().bytes_received > 1 << 20; });

    ends.far.run_for(50ms);
    signal.emit(asio::cancellation_type::terminal);
    // The socket's own limit would take 30 s.
    ends.far.run_for(0s);
    const steady_clock::time_point limit = steady_clock::now() + 5s;
    CHECK(ends.far.await(replied).error() == asio::error::operation_aborted);
    CHECK(steady_clock::now() < limit);
    if (ends.caller.is_open()) {
      ends.check_usable();
    } else {
      CHECK(ends.far.await(other).error() == asio::error::connection_aborted);
      CHECK_CONTAINS(ends.caller.socket().diagnostic(), "held a piece");
    }
  }
}

TEST_CASE("a caller without a deadline that stops cannot hold a reply for ever") {
  CallsOnTwoContexts ends({.send_timeout = 1500ms});
  ends.caller.async_call(asio::const_buffer(), {.timeout = steady_clock::duration::max()},
                         Outcome<Reply>());
  Call call = ends.next_call();
  const Outcome<> sent;
  call.async_reply(call.head(), asio::buffer(ends.body), sent);
  CHECK(ends.near->await(sent).error() == asio::error::timed_out);
  CHECK_CONTAINS(ends.callee.socket().diagnostic(), "send_timeout");
}

}  // namespace asio_rdma::test
