// Two ends of CallSocket's protocol, with every order of events that a MessageSocket allows.

#include <deque>
#include <set>

#include "random/dice.hpp"
#include "support/call_end.hpp"
#include "support/checks.hpp"

namespace asio_rdma::test {
namespace {

/// A call's head is its number and the size of its reply's body. The number gives both bodies.
class CallPlayer {
 public:
  CallPlayer(Dice& dice, std::uint64_t nonce)
      : dice_(dice),
        max_calls_(dice.pick({1, 2, 5})),
        end_({.max_calls = max_calls_}, dice.pick({40, 64, 300}), nonce) {}

  void meet(CallPlayer& peer) { peer_ = &peer; }

  void act() {
    const std::size_t roll = dice_.below(100);
    if (roll < 25) call();
    if (roll >= 25 && roll < 50) end_.next_call();
    if (roll >= 50 && roll < 85 && !end_.held.empty()) {
      serve(CallEnd::nth(end_.held, dice_.word()), roll);
    }
    if (roll >= 85 && roll < 93 && !end_.pending.empty()) {
      end_.cancel(dice_.word(), !dice_.one_in(3));
    }
    // A thousand of these stay far below the second for which a piece may be held.
    if (roll >= 93) REQUIRE(end_.pass(1us * dice_.below(50)));
    if (dice_.one_in(1000)) end_.protocol.drain();
    collect();
  }

  /// Takes one step of the socket's. False if that one was not possible.
  bool move_bytes(std::size_t step) {
    const bool has_moved = step == 0 ? send() : step == 1 ? finish_send() : receive();
    collect();
    return has_moved;
  }

  /// Answers all that it holds, and takes whatever else comes.
  bool wind_up() {
    const bool had_work = !end_.held.empty() || (!is_refusing_ && !has_next_call());
    while (!end_.held.empty()) serve(end_.held.begin(), 70);
    if (!is_refusing_ && !has_next_call()) end_.next_call();
    collect();
    return had_work;
  }

  void check_at_rest() {
    for (CallEnd::Pending& each : end_.pending) REQUIRE(each.role == CallEnd::Role::next_call);
    for (const std::uint16_t number : refused_) REQUIRE_FALSE(peer_->seen_.contains(number));
    end_.protocol.drain();
    collect();
    while (send() || finish_send() || peer_->receive()) peer_->collect();
    REQUIRE(end_.protocol.is_drained());
    REQUIRE(end_.pending.empty());
  }

  std::size_t large_replies = 0;
  std::size_t recalls = 0;

 private:
  using Text = CallEnd::Text;
  using Head = std::array<std::uint16_t, 2>;

  static Text body_of(std::size_t number, std::size_t size) {
    return CallEnd::text_of(asio::buffer(pattern(size, number)));
  }
  static Head head_in(asio::const_buffer bytes) {
    Head head{};
    REQUIRE(asio::buffer_copy(asio::buffer(head), bytes) == sizeof head);
    return head;
  }
  [[nodiscard]] bool has_next_call() const {
    return std::ranges::count(end_.pending, CallEnd::Role::next_call, &CallEnd::Pending::role) != 0;
  }

  void call() {
    const Head head{++calls_, static_cast<std::uint16_t>(dice_.size(900))};
    end_.call(CallEnd::text_of(asio::buffer(head)), body_of(head[0], dice_.size(900)),
              dice_.pick({0, 10, 900}), 1us * (dice_.one_in(4) ? dice_.between(1, 100) : 0));
  }

  void serve(CallEnd::Held::iterator held, std::size_t roll) {
    const detail::Received& request = **held;
    if (roll < 68) return end_.receive_body(request, request.body.size());
    const Head head = head_in(request.head);
    if (roll < 83) end_.reply(request, body_of(head[0] + 1U, head[1]));
    end_.drop(held);
  }

  void collect() {
    end_.collect([this](CallEnd::Pending& done) {
      const error_code error = done.operation().error;
      if (done.role == CallEnd::Role::next_call) {
        is_refusing_ = is_refusing_ || error == error::draining;
        if (error) return;
        REQUIRE(seen_.insert(head_in(done.next_call.result.head())[0]).second);
        REQUIRE(end_.held.size() < max_calls_);
        return;
      }
      const Head head = head_in(asio::buffer(done.head));
      if (error == error::draining) refused_.push_back(head[0]);
      if (error || done.role == CallEnd::Role::reply) return;
      if (done.role == CallEnd::Role::receive_body) {
        REQUIRE((done.room == body_of(head[0], done.receive.result)));
        return;
      }
      REQUIRE((head_in(done.call.result.head()) == head));
      REQUIRE((CallEnd::text_of(done.call.result.body()) == body_of(head[0] + 1U, head[1])));
      if (head[1] > 300) ++large_replies;
    });
  }

  bool send() {
    if (!end_.protocol.has_send_due()) return false;
    outgoing_.push_back(end_.begin_send());
    is_sending_ = true;
    return true;
  }

  bool finish_send() {
    if (!std::exchange(is_sending_, false)) return false;
    const bool is_recalled = end_.protocol.is_sending_piece()
                                 ? end_.protocol.wants_send_recalled() && dice_.one_in(2)
                                 : dice_.one_in(50);
    if (is_recalled && !outgoing_.empty()) {
      // The peer may have skipped the piece meanwhile. Then it sees both.
      if (end_.protocol.is_sending_piece() && peer_->end_.is_about_to_skip() &&
          outgoing_.size() == 1 && dice_.one_in(2)) {
        peer_->end_.take(outgoing_.back());
      }
      outgoing_.pop_back();
      REQUIRE(end_.protocol.on_send_recalled());
      if (end_.protocol.is_sending_piece()) ++recalls;
    } else {
      end_.protocol.on_sent();
    }
    return true;
  }

  bool receive() {
    if (end_.begin_receive()) return true;
    if (end_.protocol.wants_receive_recalled() && dice_.one_in(2)) {
      end_.recall_receive();
    } else if (!peer_->outgoing_.empty()) {
      end_.take(peer_->outgoing_.front());
      peer_->outgoing_.pop_front();
    } else {
      return false;
    }
    return true;
  }

  Dice& dice_;
  std::size_t max_calls_;
  CallEnd end_;
  CallPlayer* peer_ = nullptr;
  std::deque<Text> outgoing_;
  bool is_sending_ = false;
  std::uint16_t calls_ = 0;
  std::set<std::uint16_t> seen_;
  std::vector<std::uint16_t> refused_;
  bool is_refusing_ = false;
};

}  // namespace

TEST_CASE("under any order of events each call ends once, and with its own reply or none") {
  std::size_t large_replies = 0;
  std::size_t recalls = 0;
  for (std::uint64_t seed = 1; seed <= 150; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    CallPlayer first(dice, 1);
    CallPlayer second(dice, 2);
    first.meet(second);
    second.meet(first);
    const std::size_t pace = dice.pick({3, 10, 40});
    for (int step = 0; step < 3000; ++step) {
      CallPlayer& player = dice.one_in(2) ? first : second;
      dice.one_in(pace) ? player.act() : static_cast<void>(player.move_bytes(dice.below(3)));
    }
    for (bool has_moved = true; std::exchange(has_moved, false);) {
      for (CallPlayer* const player : {&first, &second}) {
        for (std::size_t step = 0; step < 3; ++step) has_moved |= player->move_bytes(step);
        has_moved |= player->wind_up();
      }
    }
    first.check_at_rest();
    second.check_at_rest();
    large_replies += first.large_replies;
    recalls += first.recalls + second.recalls;
  }
  CHECK(large_replies > 100);
  CHECK(recalls != 0);
}

TEST_CASE("calls expire each at its own deadline, whichever were cancelled between") {
  Dice dice(1);
  CallEnd caller({}, 64, 1);
  for (int count = 0; count < 500; ++count) {
    caller.call({}, {}, 0, 1ms * dice.between(1, 100));
    if (dice.one_in(4)) caller.cancel(dice.word(), true);
    caller.collect(
        [](CallEnd::Pending& done) { CHECK(done.call.error != asio::error::timed_out); });
  }
  for (int step = 0; step < 100; ++step) {
    REQUIRE(caller.pass(1ms));
    caller.collect([&](CallEnd::Pending& done) { REQUIRE(done.call.expiry == caller.time); });
  }
  CHECK(caller.pending.empty());
}

TEST_CASE("a piece that is held for a second after its call's deadline ends the socket") {
  CallEnd caller({}, 64, 1);
  CallEnd callee({}, 64, 2);
  const auto carry = [](CallEnd& from, CallEnd& to) {
    to.take(from.begin_send());
    from.protocol.on_sent();
    to.collect([](CallEnd::Pending&) {});
  };
  carry(caller, callee);
  carry(callee, caller);
  callee.next_call();
  caller.call({}, CallEnd::Text(100), 0, 200ms);
  carry(caller, callee);
  callee.receive_body(*callee.held.front(), 100);
  carry(callee, caller);
  carry(caller, callee);
  CHECK(caller.begin_send().size() == 64);

  CHECK(caller.pass(200ms));
  CHECK(caller.protocol.wants_send_recalled());
  for (int look = 0; look < 3; ++look) CHECK(caller.pass(250ms));
  CHECK(caller.protocol.pending().completed().empty());
  CHECK_FALSE(caller.pass(250ms));
  caller.protocol.end(asio::error::connection_aborted, asio::error::connection_aborted);
  CHECK(caller.protocol.pending().completed().front().error == asio::error::timed_out);
}

}  // namespace asio_rdma::test
