#include "random/message_log.hpp"

namespace asio_rdma::test {
namespace {

/// The model of a `DatagramSocket` that talks with one other.
class DatagramEnd final : public Actor {
 public:
  /// With this many receive buffers none runs out, and on one device nothing else drops a datagram.
  static constexpr std::size_t ample_depth = most_steps;

  DatagramEnd(Round& round, std::size_t side)
      : Actor(round, side),
        options_{.send_depth = dice.pick({1, 3, 64}),
                 .receive_depth = dice.pick({1, 4, ample_depth, ample_depth})},
        leaves_early_(dice.one_in(4)),
        domain_(rdma_device().default_domain()),
        socket_(std::make_unique<DatagramSocket>(
            executor(), DatagramSocket::endpoint_type(rdma_address(), 0), options_)),
        largest_(socket_->max_message_size()) {}

  void meet(Round& round, DatagramEnd& peer) {
    peer_ = &peer;
    // A socket answers look-ups from its context's first operation on.
    const Outcome<Datagram> keeps_answering;
    peer.socket_->async_receive_message(keeps_answering);
    const Outcome<DatagramPeer> resolved;
    socket_->async_resolve(peer.socket_->local_endpoint(), resolved);
    destination_ = round.value_of(resolved);
    peer.socket_->cancel();
    expect_error(round.error_of(keeps_answering), asio::error::operation_aborted);
  }

  /// After the round.
  void expect_delivered() const {
    expect_unordered_delivery(sent_, peer_->received_, peer_->got_all_);
  }

 private:
  void step() override {
    if (leaves_early_ && !is_closed() && dice.one_in(70)) return leave();
    const std::size_t roll = dice.below(100);
    if (roll < 50) return send(next_size(largest_), destination_, success);
    if (roll < 53) return send(largest_ + 1, destination_, asio::error::message_size);
    if (roll < 55) return send(1, DatagramPeer(), asio::error::invalid_argument);
    if (roll < 80) return receive();
    if (roll < 83) return release_held();
    if (roll < 93) return cancel_by_slot();
    if (roll < 96) return cancel_all(*socket_);
    move(socket_);
  }

  void rest() override {
    release_held();
    if (is_out_of_steps() && pending(Attempt::outgoing) == 0 && !has_sent_all_.exchange(true)) {
      peer_->wake();
    }
    if (is_closed()) return;
    if (has_sent_all_ && peer_->has_sent_all_) {
      if (options_.receive_depth != ample_depth || peer_->left_early_) return leave();
      got_all_ = received_.size() >= peer_->succeeded_;
      if (got_all_) return leave();
    }
    if (pending(Attempt::incoming) == 0) receive();
  }

  [[nodiscard]] bool is_stuck(const Attempt& call) const override {
    return call.queue == Attempt::incoming && peer_->begun_ == received_.size();
  }

  [[nodiscard]] std::string diagnostic() const override {
    return socket_ ? socket_->diagnostic() : "";
  }

  void send(std::size_t size, const DatagramPeer& destination, error_code refusal) {
    PostOptions options;
    if (dice.one_in(3)) options.immediate = static_cast<std::uint32_t>(dice.word());
    SentMessage& message =
        sent_.emplace_back(SentMessage{random_payload(dice, size), options.immediate});
    Attempt& call = begin(Attempt::outgoing, refusal ? "refused send_to" : "send_to",
                          std::make_unique<Buffers>(dice, domain_, message.bytes));
    if (!refusal) ++begun_;
    const auto check = [this, &call, &message, refusal](error_code error, std::size_t sent) {
      message.fate = fate_of(call, error, static_cast<bool>(refusal));
      if (was_turned_away(call, error)) return;
      expect_error(error, refusal);
      if (error) return;
      expect_in_order(call);
      expect(sent == message.bytes.size(), "a send reports its size");
      ++succeeded_;
    };
    socket_->async_send_to(call.buffers->pieces(), destination, options,
                           handler<std::size_t>(call, check));
  }

  void receive() {
    Attempt& call = begin(Attempt::incoming, "receive_message");
    socket_->async_receive_message(
        handler<Datagram>(call, [this, &call](error_code error, Datagram datagram) {
          expect(static_cast<bool>(datagram) == !error, "a datagram comes exactly with success");
          if (was_turned_away(call, error)) return;
          expect_error(error, success);
          expect_in_order(call);
          expect(datagram.sender() == destination_, "a datagram names its sender");
          if (dice.one_in(4)) destination_ = datagram.sender();
          received_.push_back({bytes_of(datagram.data()), datagram.immediate()});
          if (dice.one_in(3)) held_.emplace_back(std::move(datagram), received_.back().bytes);
        }));
  }

  void release_held() {
    for (const auto& [datagram, bytes] : held_) {
      expect(same_bytes(bytes_of(datagram.data()), bytes), "a held datagram does not change");
    }
    held_.clear();
  }

  void leave() {
    left_early_ = !has_sent_all_;
    close(socket_);
  }

  DatagramEnd* peer_ = nullptr;
  DatagramOptions options_;
  bool leaves_early_;
  ProtectionDomain domain_;
  std::unique_ptr<DatagramSocket> socket_;
  std::size_t largest_;
  DatagramPeer destination_;
  std::deque<SentMessage> sent_;
  std::vector<ReceivedMessage> received_;
  std::vector<std::pair<Datagram, Bytes>> held_;
  std::atomic<std::size_t> begun_ = 0;
  std::atomic<std::size_t> succeeded_ = 0;
  std::atomic<bool> has_sent_all_ = false;
  std::atomic<bool> left_early_ = false;
  bool got_all_ = false;
};

void play_datagrams(Round& round) {
  DatagramEnd client(round, 0);
  DatagramEnd server(round, 1);
  client.meet(round, server);
  server.meet(round, client);
  round.play(client, server);
  client.expect_delivered();
  server.expect_delivered();
}

}  // namespace

TEST_CASE("a DatagramSocket keeps its promises under any mix of calls" * only_rdma) {
  if (!transport_lacks("datagrams")) play_rounds(play_datagrams);
}

}  // namespace asio_rdma::test
