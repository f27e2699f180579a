// Two message machines, joined: each way of cancelling and ending, and random schedules.

#include <random>

#include "support/checks.hpp"
#include "support/message_end.hpp"

namespace asio_rdma::test {
namespace message_pair {

using detail::OperationKind;
using messages::Hello;
using messages::Policy;
using messages::Use;

constexpr std::size_t mebibyte = 1 << 20;
/// Messages of up to 256 bytes go at once, and grants begin at 2,000.
constexpr Hello usual_hello{8, 64, 1000, 64 * mebibyte};
constexpr Policy usual_policy{2000, mebibyte};

struct Joined {
  explicit Joined(const Hello& hello = usual_hello, const Policy& policy = usual_policy)
      : Joined(hello, hello, policy, policy) {}
  Joined(const Hello& first, const Hello& second, const Policy& one, const Policy& other)
      : sender(first, second, one), receiver(second, first, other) {}
  ~Joined() {
    CHECK(sender.fault == "");
    CHECK(receiver.fault == "");
  }

  static bool step(MessageEnd& from, MessageEnd& to) {
    const bool moved = from.transmit_to(to);
    to.advance();
    return from.retire() || from.finish_pin() || moved;
  }
  static void drain(MessageEnd& from, MessageEnd& to) {
    while (from.transmit_to(to)) to.advance();
  }
  void settle() {
    sender.advance();
    receiver.advance();
    for (bool moved = true; moved;) {
      moved = step(sender, receiver);
      moved |= step(receiver, sender);
    }
  }

  MessageOperation& send(std::size_t size, const std::vector<std::size_t>& cuts = {}) {
    return sender.start(sender.make(OperationKind::write, pattern(size, size), cuts));
  }
  MessageOperation& receive(std::size_t size, const std::vector<std::size_t>& cuts = {}) {
    return receiver.start(receiver.make(OperationKind::receive_copy, Bytes(size), cuts));
  }
  MessageOperation& start(OperationKind kind) { return receiver.start(receiver.make(kind)); }

  MessageEnd sender;
  MessageEnd receiver;
};

Bytes message_in(const MessageOperation& receive) {
  return bytes_of(receive.kind == OperationKind::receive_message
                      ? asio::const_buffer(receive.result.data())
                      : asio::buffer(receive.bytes, receive.count()));
}
/// Whether `receive` has the message that `Joined::send` makes for that size.
bool has_message(const MessageOperation& receive, std::size_t size) {
  return receive.is_done && !receive.error && message_in(receive) == pattern(size, size);
}

TEST_CASE("a large message is written in place, and only small buffers beside it are copied") {
  Joined joined;
  const auto& send = joined.send(9 * mebibyte, {16});
  const auto& receive = joined.receive(9 * mebibyte + 1, {16});
  joined.settle();
  CHECK(send.count() == 9 * mebibyte);
  CHECK(has_message(receive, 9 * mebibyte));
  CHECK(joined.sender->statistics().bytes_copied == 16);
  CHECK(joined.receiver->statistics().bytes_copied == 16);
}

TEST_CASE("a low locked-memory limit makes grants smaller, and in the end makes copies") {
  for (const std::size_t limit : {std::size_t{300'000}, std::size_t{0}}) {
    Joined joined({8, 8192, 1000, 64 * mebibyte});
    joined.sender.locked_memory_limit = limit / 2;
    joined.receiver.locked_memory_limit = limit;
    joined.send(mebibyte);
    const auto& receive = joined.receive(mebibyte);
    joined.settle();
    CHECK(has_message(receive, mebibyte));
    CHECK(joined.sender->statistics().bytes_copied == (limit == 0 ? mebibyte : 0));
    CHECK(joined.receiver->statistics().bytes_copied == (limit == 0 ? mebibyte : 0));
  }
}

TEST_CASE("adopted memory is moved by the adapter alone, or not at all") {
  Joined joined;
  auto& send = joined.sender.make(OperationKind::write, pattern(100, 100));
  auto& receive = joined.receiver.make(OperationKind::receive_copy, Bytes(100));
  joined.sender.adopt(asio::buffer(send.bytes));
  joined.receiver.adopt(asio::buffer(receive.bytes));

  SUBCASE("a source without a key") {
    CHECK(joined.sender.start(send).error == error::adopted_memory);
    return;
  }
  joined.sender.add_region(asio::buffer(send.bytes), Use::source);
  SUBCASE("at both ends") {
    joined.receiver.add_region(asio::buffer(receive.bytes), Use::target);
    joined.sender.start(send);
    joined.receiver.start(receive);
    joined.settle();
    CHECK(has_message(receive, 100));
    CHECK(joined.receiver->statistics().bytes_copied == 0);
  }
  SUBCASE("a target without a key, which leaves the message") {
    joined.sender.start(send);
    joined.receiver.start(receive);
    const auto& ordinary = joined.receive(100);
    joined.settle();
    CHECK(receive.error == error::adopted_memory);
    CHECK(has_message(ordinary, 100));
  }
  CHECK(joined.sender->statistics().bytes_copied == 0);
}

TEST_CASE("cancelling an offer that was granted gives its receive the next message") {
  Joined joined;
  auto& cancelled = joined.send(3000);
  joined.send(4000);
  const auto& first = joined.receive(5000);
  const auto& second = joined.receive(5000);
  Joined::drain(joined.sender, joined.receiver);
  CHECK(joined.receiver.pinned() == 7000);

  joined.sender.cancel(&cancelled);
  CHECK(cancelled.error == asio::error::operation_aborted);
  joined.send(1);
  joined.settle();
  CHECK(has_message(first, 4000));
  CHECK(has_message(second, 1));
}

TEST_CASE("an operation whose bytes are on their way gets its real result") {
  Joined joined;
  const auto& send = joined.send(1900);
  const auto& receive = joined.receive(1900);
  Joined::drain(joined.sender, joined.receiver);
  Joined::drain(joined.receiver, joined.sender);
  CHECK(joined.sender->is_midway());
  CHECK(joined.receiver->is_midway());
  joined.sender.cancel(nullptr);
  joined.receiver.cancel(nullptr);
  joined.settle();
  CHECK(send.count() == 1900);
  CHECK(has_message(receive, 1900));
}

TEST_CASE("a cancelled receive is aborted after all if its offer is withdrawn") {
  Joined joined;
  joined.send(3000);
  auto& receive = joined.receive(3000);
  Joined::drain(joined.sender, joined.receiver);
  joined.receiver.cancel(&receive);
  CHECK_FALSE(receive.is_done);
  joined.sender.cancel(nullptr);
  joined.settle();
  CHECK(receive.error == asio::error::operation_aborted);
}

TEST_CASE("skip drops the message whose size was told, and never another") {
  Joined joined;
  auto& large = joined.send(3000);
  joined.send(4000);
  CHECK_FALSE(joined.receiver->skip());
  const auto& size = joined.start(OperationKind::next_size);
  joined.settle();
  CHECK(size.count() == 3000);

  SUBCASE("it is still offered") {}
  SUBCASE("its WITHDRAW is on the way") { joined.sender.cancel(&large); }
  SUBCASE("it has been withdrawn") {
    joined.sender.cancel(&large);
    joined.settle();
  }
  CHECK(joined.receiver->skip());
  CHECK_FALSE(joined.receiver->skip());
  const auto& receive = joined.receive(4000);
  joined.settle();
  CHECK(large.is_done);
  CHECK(has_message(receive, 4000));
  CHECK(joined.sender->statistics().bytes_written == 4000);
}

TEST_CASE("a receiver that stops keeps its grants until the sender has stopped writing") {
  Joined joined;
  const auto& send = joined.send(20 * mebibyte);
  const auto& later = joined.send(1);
  const auto& receive = joined.receive(20 * mebibyte);
  Joined::drain(joined.sender, joined.receiver);
  joined.receiver->shut_down_receiving(asio::error::operation_aborted);
  joined.receiver.advance();
  CHECK_FALSE(receive.is_done);
  joined.settle();
  CHECK(receive.error == asio::error::operation_aborted);
  CHECK(send.error == asio::error::broken_pipe);
  CHECK(later.error == asio::error::broken_pipe);
  CHECK(joined.sender->peer_has_everything() == false);
}

TEST_CASE("two ends that close with sends pending do not wait for each other") {
  Joined joined;
  for (MessageEnd* end : {&joined.sender, &joined.receiver}) {
    for (int count = 0; count < 20; ++count) end->start(end->make(OperationKind::write, Bytes(99)));
    (*end)->shut_down_receiving(asio::error::operation_aborted);
    (*end)->shut_down_sending();
    end->advance();
  }
  joined.settle();
  for (MessageEnd* end : {&joined.sender, &joined.receiver}) {
    CHECK(end->is_idle());
    CHECK((*end)->has_said_goodbye());
  }
}

TEST_CASE("whole messages outlast the sender, and a part of one never arrives") {
  Joined joined;
  joined.sender.send_queue_depth = 3;
  joined.send(100);
  const auto& torn = joined.send(200);
  Joined::drain(joined.sender, joined.receiver);
  error_code ending = asio::error::connection_reset;
  SUBCASE("the connection is lost") { joined.receiver.lose_connection(ending); }
  SUBCASE("the sender closes") {
    joined.sender->abandon_sends(asio::error::operation_aborted);
    CHECK(torn.error == asio::error::operation_aborted);
    joined.settle();
    ending = asio::error::eof;
  }
  CHECK(has_message(joined.receive(200), 100));
  CHECK(joined.receive(200).error == ending);
}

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

TEST_CASE("two ends with their small receives each send a window before either reads") {
  Joined joined({32, 8192, 131071, mebibyte}, {mebibyte, mebibyte});
  std::array sends{&joined.send(100'000), &joined.receiver.start(joined.receiver.make(
                                              OperationKind::write, pattern(100'000, 100'000)))};
  joined.settle();
  for (const MessageOperation* send : sends) CHECK(send->count() == 100'000);
  CHECK(has_message(joined.receive(100'000), 100'000));
}

TEST_CASE("large receives go back while their messages are unread and the sender is silent") {
  Joined joined({32, 8192, 131071, mebibyte}, {mebibyte, mebibyte});
  joined.receiver.grow(41, 8192);
  joined.settle();
  const std::uint64_t strain = joined.receiver->strain();
  joined.send(8000);
  joined.settle();
  CHECK(joined.receiver->strain() == strain);
  REQUIRE(joined.receiver.has_large_receives());

  joined.receiver.shrink();
  joined.settle();
  CHECK_FALSE(joined.receiver.has_large_receives());
  CHECK(has_message(joined.receive(8000), 8000));
}

TEST_CASE("the counts of frames wrap around") {
  Joined joined;
  for (int count = 0; count < 2200; ++count) {
    joined.send(1999);
    const auto& receive = joined.receive(1999);
    joined.settle();
    REQUIRE(has_message(receive, 1999));
  }
}

}  // namespace message_pair
}  // namespace asio_rdma::test
