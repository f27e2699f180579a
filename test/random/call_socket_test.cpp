#include <list>
#include <set>

#include "random/actor.hpp"

namespace asio_rdma::test {
namespace {

/// The model of one end of a `CallSocket`. It calls, and it answers with the sizes it is asked for.
class CallSocketEnd final : public Actor {
 public:
  CallSocketEnd(Round& round, std::size_t side, MessageSocket socket, bool leaves_early)
      : Actor(round, side),
        leaves_early_(leaves_early),
        domain_(socket.domain()),
        socket_(std::make_unique<CallSocket>(std::move(socket),
                                             CallOptions{.max_calls = dice.pick({1, 3, 128})})) {}

  void meet(CallSocketEnd& peer) { peer_ = &peer; }

  /// After the round.
  void expect_refused_ones_unseen() const {
    for (const std::size_t number : refused_) {
      expect(!peer_->seen_.contains(number), "a call that gave draining was never seen");
    }
  }

 private:
  /// Both ends are in one process, so it can point to the bytes that are expected.
  struct Head {
    std::size_t number;
    ByteView body;
    ByteView reply_body;
  };
  struct Held {
    Call call;
    Head head;
    Attempt* receive = nullptr;
  };

  void step() override {
    if (leaves_early_ && !is_closed() && dice.one_in(70)) return leave();
    const std::size_t roll = dice.below(100);
    if (roll < 30) return call();
    if (roll < 52) return next_call();
    if (roll < 88) return held_.empty() ? void() : serve(dice.below(held_.size()), roll);
    if (is_draining_) return;  // Cancelling the drain would close.
    if (roll >= 98) return move(socket_);
    has_given_up_ = true;
    cancel_by_slot();
  }

  void serve(std::size_t index, std::size_t roll) {
    const auto held = std::next(held_.begin(), static_cast<std::ptrdiff_t>(index));
    if (roll < 70) return held->receive == nullptr ? receive_body(*held) : void();
    if (held->receive != nullptr) held->receive->cancelled = has_given_up_ = true;
    if (roll < 86) {
      reply(*held);
    } else {
      note("drop " + std::to_string(held->head.number));
      has_given_up_ = true;
    }
    held_.erase(held);
  }

  void rest() override {
    if (is_closed()) return held_.clear();
    for (auto held = held_.begin(); held != held_.end();) {
      if (held->receive == nullptr) receive_body(*held);
      const bool can_reply = held->receive->done;
      if (can_reply) reply(*held);
      held = can_reply ? held_.erase(held) : std::next(held);
    }
    if (!takes_no_more_ && pending(Attempt::incoming) == 0) next_call();
    if (is_out_of_steps() && pending(Attempt::outgoing) == 0 && !is_draining_) drain();
  }

  [[nodiscard]] bool is_stuck(const Attempt& /*attempt*/) const override { return false; }
  [[nodiscard]] std::string diagnostic() const override {
    return socket_ ? socket_->socket().diagnostic() : "";
  }

  void call() {
    struct Memory {
      Head head;
      Bytes body;
      Bytes room;
    };
    const Head head{++calls_, random_payload(dice, next_size()), random_payload(dice, next_size())};
    const auto memory = std::make_shared<Memory>(
        Memory{head, Bytes(head.body.begin(), head.body.end()),
               Bytes(dice.one_in(2) ? head.reply_body.size() : dice.below(100))});
    const bool is_hurried = dice.one_in(8);
    if (is_hurried) has_given_up_ = true;
    const CallParts parts{asio::buffer(memory->body), asio::buffer(memory->room),
                          is_hurried ? 1us * dice.between(1, 30'000) : 1h};
    Attempt& attempt = begin(Attempt::outgoing, "call " + std::to_string(head.number));
    // The memory is freed with the handler, so a sanitizer sees any later use.
    const auto check = [this, &attempt, memory, is_hurried](error_code error, const Reply& reply) {
      if (!error) {
        expect(head_in(reply.head()).number == memory->head.number, "a call gets its own reply");
        return expect(same_bytes(bytes_of(reply.body()), memory->head.reply_body),
                      "a reply's body arrives whole");
      }
      std::ranges::fill(memory->body, 0);
      if (error == error::draining) return refused_.push_back(memory->head.number);
      const bool is_expected = (error == asio::error::timed_out && is_hurried) ||
                               (error == error::call_dropped && peer_->has_given_up_);
      if (!is_expected) expect_ending(attempt, error);
    };
    socket_->async_call(asio::buffer(&memory->head, sizeof head), parts,
                        handler<Reply>(attempt, check));
  }

  static Head head_in(asio::const_buffer bytes) {
    Head head{};
    expect(asio::buffer_copy(asio::buffer(&head, sizeof head), bytes) == sizeof head,
           "a head arrives whole");
    return head;
  }

  void next_call() {
    Attempt& attempt = begin(Attempt::incoming, "next_call");
    socket_->async_next_call(handler<Call>(attempt, [this, &attempt](error_code error, Call call) {
      if (error) {
        if (!was_turned_away(attempt, error)) takes_no_more_ = true;
        if (error != error::draining || !is_draining_) expect_ending(attempt, error);
        return;
      }
      const Head head = head_in(call.head());
      expect(seen_.insert(head.number).second, "a call is delivered once");
      expect(call.body_size() == head.body.size(), "a call tells its body's size");
      held_.push_back({std::move(call), head});
    }));
  }

  void receive_body(Held& held) {
    const ByteView body = held.head.body;
    Attempt& attempt = begin(Attempt::other, "receive_body " + std::to_string(held.head.number),
                             std::make_unique<Buffers>(dice, domain_, body.size()));
    held.receive = &attempt;
    const auto check = [this, &attempt, body](error_code error, std::size_t size) {
      if (!error) return expect(same_bytes(attempt.buffers->take(size), body), "a body is whole");
      const bool is_callers_end = error == asio::error::timed_out || error == error::call_dropped;
      if (!is_callers_end || !peer_->has_given_up_) expect_ending(attempt, error);
    };
    held.call.async_receive_body(attempt.buffers->pieces(), handler<std::size_t>(attempt, check));
  }

  void reply(Held& held) {
    const ByteView body = held.head.reply_body;
    Attempt& attempt = begin(Attempt::other, "reply " + std::to_string(held.head.number));
    const auto bytes = std::make_shared<Bytes>(body.begin(), body.end());
    held.call.async_reply(held.call.head(), asio::buffer(*bytes),
                          handler(attempt, [this, &attempt, bytes](error_code error, auto) {
                            std::ranges::fill(*bytes, 0);
                            if (error) expect_ending(attempt, error);
                          }));
  }

  void expect_ending(const Attempt& attempt, error_code error) const {
    if (was_turned_away(attempt, error)) return;
    if (error == asio::error::bad_descriptor && is_draining_) return;
    const bool is_departure = error == asio::error::eof || error == asio::error::broken_pipe ||
                              error == asio::error::connection_reset;
    // A slow machine may take over a second for a piece.
    const bool may_be_cut_off = has_given_up_ || peer_->has_given_up_;
    if (may_be_cut_off &&
        (error == asio::error::connection_aborted || (is_departure && error != asio::error::eof))) {
      return;
    }
    expect_error(error, is_departure && peer_->is_leaving_ ? error : success);
  }

  void leave() {
    is_leaving_ = true;
    if (dice.one_in(2) && !is_draining_) return drain();
    close(socket_);
  }

  void drain() {
    is_draining_ = is_leaving_ = true;
    Attempt& attempt = begin(Attempt::other, "drain");
    socket_->async_drain(handler(attempt, [this, &attempt](error_code error, auto) {
      if (error) expect_ending(attempt, error);
    }));
  }

  CallSocketEnd* peer_ = nullptr;
  bool leaves_early_;
  ProtectionDomain domain_;
  std::size_t calls_ = 0;
  std::set<std::size_t> seen_;
  std::vector<std::size_t> refused_;
  std::atomic<bool> has_given_up_ = false;
  std::atomic<bool> is_leaving_ = false;
  bool is_draining_ = false;
  bool takes_no_more_ = false;
  std::unique_ptr<CallSocket> socket_;
  std::list<Held> held_;
};

void play_calls(Round& round) {
  auto [calling, accepted] = connect_message_sockets(round);
  CallSocketEnd client(round, 0, std::move(calling), round.dice().one_in(3));
  CallSocketEnd server(round, 1, std::move(accepted), round.dice().one_in(3));
  client.meet(server);
  server.meet(client);
  round.play(client, server);
  client.expect_refused_ones_unseen();
  server.expect_refused_ones_unseen();
}

}  // namespace

TEST_CASE("a CallSocket keeps its promises under any mix of calls") { play_rounds(play_calls); }

}  // namespace asio_rdma::test
