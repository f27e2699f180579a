// Two message machines under random schedules.

#include <random>

#include "unit/message_pair.hpp"

namespace asio_rdma::test::message_pair {

/// One direction of a random run: what was sent, and what the receiving program made of it.
class RandomFlow {
 public:
  RandomFlow(MessageEnd& from, MessageEnd& to, std::mt19937& random)
      : from_(from), to_(to), random_(random) {}

  void act() {
    switch (below(16)) {
      case 0:
        return send();
      case 1:
      case 2:
        return receive();
      case 3:
        if (below(4) == 0) cancel_one(from_, sends_);
        return;
      case 4:
        if (below(4) == 0) cancel_one(to_, receives_);
        return;
      case 5:
        return run_handlers();
      case 6:
        if (!held_.empty() && below(4) == 0) held_.pop_front();
        return;
      case 7:
        from_.finish_pin();
        return change_buffers();
      case 8:
      case 9:
      case 10:
        from_.retire();
        return;
      default:
        for (auto count = below(4); count != 0; --count) from_.transmit_to(to_);
        return to_.advance_if_needed();
    }
  }

  /// Keeps one receive pending. False once the flow has ended.
  bool go_on_receiving() {
    run_handlers();
    if (has_ended_) return false;
    if (receives_.empty() || receives_.back()->is_done) {
      receives_.push_back(&to_.start(to_.make(OperationKind::receive_message)));
    }
    return true;
  }

  /// Every message whose send succeeded arrived or was skipped, in order, and no other.
  void check(bool is_complete) const {
    auto seen = seen_.begin();
    for (const MessageOperation* send : sends_) {
      REQUIRE(send->is_done);
      // A skip can cross the cancelling of its send, and a stop the send's last bytes.
      const bool is_seen = seen != seen_.end() && seen->size == send->size &&
                           (seen->bytes ? *seen->bytes == send->bytes : true);
      if (is_seen && (!send->error || !seen->bytes)) {
        ++seen;
      } else if (!send->error) {
        REQUIRE((!is_complete && seen == seen_.end()));
      }
    }
    REQUIRE(seen == seen_.end());
  }

 private:
  struct Seen {
    std::uint64_t size;
    /// None if it was skipped.
    std::optional<Bytes> bytes;
  };

  std::size_t below(std::size_t limit) { return random_() % limit; }
  std::vector<std::size_t> cuts() {
    std::vector<std::size_t> sizes(below(4));
    for (std::size_t& size : sizes) size = below(below(2) == 0 ? 100 : 3000);
    return sizes;
  }

  void change_buffers() {
    const auto some = [&](std::size_t limit) { return static_cast<std::uint32_t>(below(limit)); };
    switch (below(8)) {
      case 0:
        to_.grow(16 + some(2), 432 + some(1000));
        return to_.advance();
      case 1:
        to_.shrink();
        return to_.advance();
      case 2:
        from_->limit_copies(64 + below(2000));
        return from_.advance();
      default:
        return;
    }
  }

  // No two have the same size, so a size tells which message was skipped.
  void send() {
    std::size_t size = below(std::array<std::size_t, 4>{70, 300, 2000, 8000}[below(4)]);
    while (std::ranges::count(sends_, size, &MessageOperation::size) != 0) ++size;
    auto& send = from_.make(OperationKind::write, pattern(size, sends_.size()), cuts());
    if (below(4) == 0) from_.add_region(asio::buffer(send.bytes), Use::source);
    sends_.push_back(&from_.start(send));
  }

  void receive() {
    const auto kind = std::array{OperationKind::receive_copy, OperationKind::receive_message,
                                 OperationKind::next_size}[below(3)];
    const bool has_buffer = kind == OperationKind::receive_copy;
    auto& receive = to_.make(kind, Bytes(has_buffer ? below(12000) : 0), cuts());
    if (below(4) == 0) to_.add_region(asio::buffer(receive.bytes), Use::target);
    receives_.push_back(&to_.start(receive));
  }

  void cancel_one(MessageEnd& end, const std::vector<MessageOperation*>& operations) {
    if (below(16) == 0) return end.cancel(nullptr);
    std::vector<MessageOperation*> pending = operations;
    std::erase_if(pending, [](const MessageOperation* each) { return each->is_done; });
    if (!pending.empty()) end.cancel(pending[below(std::min<std::size_t>(pending.size(), 6))]);
  }

  void run_handlers() {
    std::optional<std::uint64_t> shown;
    for (MessageOperation* operation : std::exchange(to_.completed, {})) {
      if (operation->kind == OperationKind::write) continue;
      shown.reset();
      has_ended_ |= operation->error == asio::error::eof;
      if (operation->error) continue;
      if (operation->kind == OperationKind::next_size) {
        shown = operation->count();
      } else {
        const Bytes bytes = message_in(*operation);
        seen_.push_back({bytes.size(), bytes});
        held_.push_back(std::move(operation->result));
      }
    }
    if (shown && below(2) == 0 && to_->skip()) seen_.push_back({*shown, std::nullopt});
    to_.advance();
  }

  MessageEnd& from_;
  MessageEnd& to_;
  std::mt19937& random_;
  std::vector<MessageOperation*> sends_;
  std::vector<MessageOperation*> receives_;
  std::vector<Seen> seen_;
  std::deque<Message> held_;
  bool has_ended_ = false;
};

void run_random_schedule(unsigned seed) {
  std::mt19937 random(seed);
  const auto below = [&](std::uint32_t limit) {
    return static_cast<std::uint32_t>(random() % limit);
  };
  const auto hello = [&] {
    return Hello{static_cast<std::uint16_t>(8 + 4 * below(4)),
                 64 + below(below(2) == 0 ? 300 : 2000), below(4) == 0 ? below(100) : 5000, 7000};
  };
  const bool client_first = below(2) == 0;
  const auto policy = [&](bool is_client) {
    return Policy{std::array<std::size_t, 3>{0, 1000, SIZE_MAX}[below(3)], mebibyte,
                  client_first && is_client, client_first && !is_client};
  };
  const std::array hellos{hello(), hello()};
  const std::array policies{policy(true), policy(false)};
  Joined joined(hellos[0], hellos[1], policies[0], policies[1]);
  const std::array ends{&joined.sender, &joined.receiver};
  for (MessageEnd* end : ends) {
    end->send_queue_depth = 1 + below(24);
    end->locked_memory_limit = below(3) == 0 ? below(8000) : SIZE_MAX;
    end->pins_at_once = below(2) == 0;
    end->advance();
  }

  std::array flows{RandomFlow(*ends[0], *ends[1], random), RandomFlow(*ends[1], *ends[0], random)};
  // In some runs an end stops receiving, or gives up its sends, part of the way.
  const std::uint32_t stop_at = below(4000);
  const std::uint32_t abandon_at = below(4000);
  constexpr std::uint32_t steps = 1200;
  for (std::uint32_t step = 0; step < steps; ++step) {
    if (step == stop_at) (*ends[1])->shut_down_receiving(asio::error::eof);
    if (step == abandon_at) (*ends[1])->abandon_sends(asio::error::operation_aborted);
    if (step == stop_at || step == abandon_at) ends[1]->advance();
    flows[below(2)].act();
  }

  for (MessageEnd* end : ends) (*end)->shut_down_sending();
  for (int round = 0;; ++round) {
    REQUIRE_MESSAGE(round < 200, "the two ends wait for each other");
    joined.settle();
    const bool first_goes_on = flows[0].go_on_receiving();
    if (!flows[1].go_on_receiving() && !first_goes_on) break;
  }
  for (MessageEnd* end : ends) end->shrink();
  joined.settle();
  flows[0].go_on_receiving();
  flows[0].check(stop_at >= steps);
  flows[1].check(true);
  for (MessageEnd* end : ends) {
    REQUIRE(end->is_idle());
    REQUIRE(end->pinned() == 0);
    // A socket that has ended both directions loses its queue pair, and the receives with it.
    if (stop_at >= steps) REQUIRE_FALSE(end->has_large_receives());
    REQUIRE_FALSE((*end)->has_backlog());
  }

  (*ends[0])->shut_down_receiving(asio::error::eof);
  joined.settle();
  if (stop_at >= steps) REQUIRE((*ends[1])->peer_has_everything() == true);
}

TEST_CASE("under random sizes, buffers, cancels and delays, messages arrive whole and in order") {
  for (int seed = 0; seed < repetitions(1500); ++seed) {
    CAPTURE(seed);
    run_random_schedule(static_cast<unsigned>(seed));
  }
}

}  // namespace asio_rdma::test::message_pair
