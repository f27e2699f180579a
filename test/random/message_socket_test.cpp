#include <set>

#include "random/actor.hpp"

namespace asio_rdma::test {
namespace {

/// The model of one end of a `MessageSocket`: what became of each send, and what it received.
class MessageSocketEnd final : public Actor {
 public:
  /// `leaves_early` lets this end shut down, close or abort amid the traffic.
  MessageSocketEnd(Round& round, std::size_t side, MessageSocket socket, bool leaves_early)
      : Actor(round, side),
        leaves_early_(leaves_early),
        domain_(socket.domain()),
        socket_(std::make_unique<MessageSocket>(std::move(socket))) {}

  void meet(MessageSocketEnd& peer) { peer_ = &peer; }

  /// After the round.
  void expect_delivered() const {
    auto seen = peer_->seen_.begin();
    const auto end = peer_->seen_.end();
    for (const Sent& sent : sent_) {
      if (seen != end && seen->size == sent.bytes.size()) {
        // A skip can cross the cancelling of its send.
        if (seen->bytes) {
          expect(!sent.was_cancelled, "a send that was cancelled does not arrive");
          expect(same_bytes(*seen->bytes, sent.bytes), "a message arrives whole");
        }
        ++seen;
      } else if (sent.succeeded) {
        expect(seen == end, "no message is passed over");
        expect(!peer_->saw_real_eof_, "eof comes after all messages");
      }
    }
    expect(seen == end, "the peer receives what was sent, in order");
    const auto succeeded = std::ranges::count_if(sent_, &Sent::succeeded);
    expect(!closed_well_after_refusal_ || succeeded <= std::ssize(peer_->seen_),
           "async_close gives broken_pipe if the peer is known to have dropped messages");
  }

 private:
  struct Sent {
    ByteView bytes;
    bool succeeded = false;
    bool was_cancelled = false;
  };
  struct Seen {
    std::size_t size;
    /// None if it was skipped.
    std::optional<Bytes> bytes;
  };

  void step() override {
    if (leaves_early_ && !is_closed() && dice.one_in(70)) return leave_early();
    const std::size_t roll = dice.below(100);
    if (roll < 40) return send();
    if (roll < 56) return receive(next_size());
    if (roll < 68) return receive_message();
    if (roll < 76) return ask_for_size();
    if (roll < 80) return held_.clear();
    if (is_closing_) return;  // Its handler is to tell the outcome.
    if (roll < 95) has_cancelled_ = true;
    if (roll < 92) return cancel_by_slot();
    if (roll < 95) return cancel_all(*socket_);
    if (roll < 98) return move(socket_);
    note("set the expiry");
    socket_->expires_after(1h);
  }

  void rest() override {
    if (is_closed()) return;
    if (!receiving_is_over_ && pending(Attempt::incoming) == 0) receive_message();
    if (!is_out_of_steps()) return;
    if (!ended_sending_) shut_down(MessageSocket::shutdown_send);
    if (receiving_is_over_ && pending(Attempt::outgoing) == 0) close_in_order();
  }

  [[nodiscard]] bool is_stuck(const Attempt& call) const override {
    return call.queue == Attempt::incoming && !ended_receiving_ && !peer_->ended_sending_ &&
           peer_->sends_begun_ == seen_.size();
  }

  [[nodiscard]] std::string diagnostic() const override {
    return socket_ ? socket_->diagnostic() : "";
  }

  // No two have the same size, so a size tells which message was skipped.
  void send() {
    std::size_t size = next_size(largest_payload - most_steps);
    while (!sizes_.insert(size).second) ++size;
    Sent& sent = sent_.emplace_back(Sent{random_payload(dice, size)});
    Attempt& call =
        begin(Attempt::outgoing, "send", std::make_unique<Buffers>(dice, domain_, sent.bytes));
    transfers_.push_back(&call);
    ++sends_begun_;
    const bool is_too_late = ended_sending_;
    const auto check = [this, &call, &sent, is_too_late](error_code error, std::size_t count) {
      expect(count == (error ? 0 : sent.bytes.size()), "a send moves all or nothing");
      sent.succeeded = !error;
      sent.was_cancelled = error == asio::error::operation_aborted && !call.cut_by_close;
      if (!error) {
        expect(!is_too_late, "no send succeeds after shutdown");
        return expect_in_order(call);
      }
      if (was_turned_away(call, error) || is_peers_abort(error)) return;
      was_refused_ = was_refused_ || !is_too_late;
      expect_error(error,
                   is_too_late || peer_->ended_receiving_ ? asio::error::broken_pipe : success);
    };
    socket_->async_send(call.buffers->pieces(), handler<std::size_t>(call, check));
  }

  void receive(std::size_t room) {
    Attempt& call =
        begin(Attempt::incoming, "receive", std::make_unique<Buffers>(dice, domain_, room));
    transfers_.push_back(&call);
    Buffers& buffers = *call.buffers;
    const auto check = [this, &call, &buffers](error_code error, std::size_t size) {
      // Granting zeroes the buffers, also for a message that its sender then withdraws.
      const bool may_be_zeroed = !on_tcp() && peer_->has_cancelled_;
      if (error == asio::error::message_size) {
        buffers.take(0, may_be_zeroed);
      } else if (found_message(call, error)) {
        seen_.push_back({size, buffers.take(size, may_be_zeroed)});
      }
    };
    socket_->async_receive(buffers.pieces(), handler<std::size_t>(call, check));
  }

  void receive_message() {
    Attempt& call = begin(Attempt::incoming, "receive_message");
    socket_->async_receive_message(
        handler<Message>(call, [this, &call](error_code error, Message message) {
          expect(static_cast<bool>(message) == !error, "a message comes exactly with success");
          if (!found_message(call, error)) return;
          seen_.push_back({message.data().size(), bytes_of(message.data())});
          if (dice.one_in(2)) held_.push_back(std::move(message));
        }));
  }

  void ask_for_size() {
    Attempt& call = begin(Attempt::incoming, "next_size");
    socket_->async_next_size(
        handler<std::size_t>(call, [this, &call](error_code error, std::size_t size) {
          if (!found_message(call, error) || pending(Attempt::incoming) != 0) return;
          if (is_closed() || ended_receiving_ || dice.one_in(3)) return;
          note("skip()");
          socket_->skip();
          seen_.push_back({size, std::nullopt});
        }));
  }

  /// Checks what the three ways to receive have in common.
  bool found_message(const Attempt& call, error_code error) {
    if (!error) {
      expect(!saw_real_eof_, "no message follows eof");
      expect_in_order(call);
    } else if (!was_turned_away(call, error)) {
      receiving_is_over_ = true;
      if (is_peers_abort(error)) return false;
      expect_error(error, ended_receiving_ || peer_->ended_sending_ ? asio::error::eof : success);
      saw_real_eof_ = saw_real_eof_ || !ended_receiving_;
    }
    return !error;
  }

  [[nodiscard]] bool is_peers_abort(error_code error) const {
    return error == asio::error::connection_reset && peer_->may_have_aborted_;
  }

  void leave_early() {
    if (dice.one_in(2)) {
      return shut_down(dice.pick<MessageSocket::shutdown_type>({MessageSocket::shutdown_send,
                                                                MessageSocket::shutdown_receive,
                                                                MessageSocket::shutdown_both}));
    }
    if (!dice.one_in(3)) return close_in_order();
    note("abort()");
    may_have_aborted_ = ended_sending_ = true;
    socket_->abort();
    note_closed();
  }

  void shut_down(MessageSocket::shutdown_type what) {
    note("shutdown " + std::to_string(what));
    if (what != MessageSocket::shutdown_receive) ended_sending_ = true;
    if (what != MessageSocket::shutdown_send) ended_receiving_ = true;
    socket_->shutdown(what);
  }

  void close_in_order() {
    const bool at_once = dice.one_in(2);
    // With a large message on its way, close() ends in a reset.
    may_have_aborted_ = at_once && pending(Attempt::incoming) + pending(Attempt::outgoing) != 0;
    ended_sending_ = ended_receiving_ = true;
    if (at_once) return close(socket_);

    Attempt& call = begin(Attempt::other, "async_close");
    is_closing_ = true;
    socket_->async_close(handler(call, [this](error_code error, auto) {
      closed_well_after_refusal_ = !error && was_refused_;
      if (is_peers_abort(error)) return;
      if (error != asio::error::broken_pipe || !peer_->ended_receiving_)
        expect_error(error, success);
    }));
    // The transfers go on, so their buffers are not withdrawn.
    for (Attempt* transfer : transfers_) kept_buffers_.push_back(std::move(transfer->buffers));
    note_closed();
  }

  MessageSocketEnd* peer_ = nullptr;
  bool leaves_early_;
  ProtectionDomain domain_;
  std::set<std::size_t> sizes_;
  std::deque<Sent> sent_;
  std::vector<Seen> seen_;
  std::vector<Message> held_;
  std::vector<Attempt*> transfers_;
  std::vector<std::unique_ptr<Buffers>> kept_buffers_;
  std::atomic<std::size_t> sends_begun_ = 0;
  std::atomic<bool> ended_sending_ = false;
  std::atomic<bool> ended_receiving_ = false;
  std::atomic<bool> may_have_aborted_ = false;
  std::atomic<bool> has_cancelled_ = false;
  bool receiving_is_over_ = false;
  bool saw_real_eof_ = false;
  bool is_closing_ = false;
  bool was_refused_ = false;  ///< A send has told that the peer receives no more.
  bool closed_well_after_refusal_ = false;
  std::unique_ptr<MessageSocket> socket_;
};

void play_messages(Round& round) {
  Dice& dice = round.dice();
  auto [calling, accepted] = connect_message_sockets(round);
  MessageSocketEnd client(round, 0, std::move(calling), dice.one_in(3));
  MessageSocketEnd server(round, 1, std::move(accepted), dice.one_in(3));
  client.meet(server);
  server.meet(client);
  round.allow_squeezing();
  round.play(client, server);
  client.expect_delivered();
  server.expect_delivered();
}

}  // namespace

TEST_CASE("a MessageSocket keeps its promises under any mix of calls") {
  play_rounds(play_messages);
}

}  // namespace asio_rdma::test
