#include "random/actor.hpp"

namespace asio_rdma::test {
namespace {

/// The model of one end of a `Stream`: the bytes that its writes accepted, and those that it read.
class StreamEnd final : public Actor {
 public:
  /// `leaves_early` lets this end shut down, close or abort amid the traffic.
  StreamEnd(Round& round, std::size_t side, Stream stream, std::size_t ring_size, bool leaves_early)
      : Actor(round, side),
        leaves_early_(leaves_early),
        ring_size_(ring_size),
        stream_(std::make_unique<Stream>(std::move(stream))) {}

  void meet(StreamEnd& peer) { peer_ = &peer; }

  /// After the round.
  void expect_delivered() const {
    const Bytes& got = peer_->read_;
    expect(got.size() <= written_.size() && same_bytes(got, ByteView(written_).first(got.size())),
           "the peer reads the accepted bytes, in order");
    expect(!peer_->saw_real_eof_ || got.size() == written_.size(),
           "eof comes after all accepted bytes");
  }

 private:
  void step() override {
    if (leaves_early_ && !is_closed() && dice.one_in(70)) return leave_early();
    const std::size_t roll = dice.below(100);
    if (roll < 48) return write(random_payload(dice, nonzero_once_closed(next_size())));
    if (roll < 76) return read(nonzero_once_closed(next_size()));
    if (is_closing_) return;  // Its handler is to tell the outcome.
    if (roll < 88) return cancel_by_slot();
    if (roll < 92) return cancel_all(*stream_);
    if (roll < 96) return move(stream_);
    note("set the expiry");
    if (dice.one_in(2)) return stream_->expires_after(1h);
    stream_->expires_never();
  }

  void rest() override {
    if (is_closed()) return;
    if (!reading_is_over_ && pending(Attempt::incoming) == 0) read(dice.between(1, 150'000));
    if (!is_out_of_steps() || pending(Attempt::outgoing) != 0) return;
    if (!ended_sending_) shut_down(Stream::shutdown_send);
    if (reading_is_over_) close_in_order();
  }

  [[nodiscard]] bool is_stuck(const Attempt& call) const override {
    return call.queue == Attempt::incoming && asio::buffer_size(call.buffers->pieces()) != 0 &&
           !ended_receiving_ && !peer_->ended_sending_ && peer_->offered_ == read_.size();
  }

  [[nodiscard]] std::string diagnostic() const override {
    return stream_ ? stream_->diagnostic() : "";
  }

  /// An empty read or write succeeds even on a closed stream.
  [[nodiscard]] std::size_t nonzero_once_closed(std::size_t size) const {
    return is_closed() ? std::max<std::size_t>(size, 1) : size;
  }

  void write(ByteView bytes) {
    Attempt& call = begin(Attempt::outgoing, "write_some",
                          std::make_unique<Buffers>(dice, ProtectionDomain(), bytes));
    offered_ += bytes.size();
    const bool is_too_late = ended_sending_;
    const auto check = [this, &call, bytes, is_too_late](error_code error, std::size_t size) {
      expect(size <= bytes.size(), "a write accepts no more than it was given");
      offered_ -= bytes.size() - size;
      if (!moved_bytes(call, error, size, bytes.size())) {
        if (!error || was_turned_away(call, error) || is_peers_abort(error)) return;
        return expect_error(error,
                            ended_sending_ || peer_->leaving_ ? asio::error::broken_pipe : success);
      }
      expect(!is_too_late, "no write succeeds after shutdown");
      expect(on_tcp() || peer_->ended_receiving_ || peer_->leaving_ || peer_->aborted_ ||
                 written_.size() + size <= peer_->asked_ + peer_->ring_size_,
             "a write is accepted only as far as the peer has room");
      written_.insert(written_.end(), bytes.data(), bytes.data() + size);
      // As asio::async_write does.
      if (size < bytes.size() && !is_closed() && !call.cancelled) write(bytes.subspan(size));
    };
    stream_->async_write_some(call.buffers->pieces(), handler<std::size_t>(call, check));
  }

  void read(std::size_t room) {
    Attempt& call = begin(Attempt::incoming, "read_some",
                          std::make_unique<Buffers>(dice, ProtectionDomain(), room));
    asked_ += room;
    const bool is_too_late = ended_receiving_;
    const auto check = [this, &call, room, is_too_late](error_code error, std::size_t size) {
      asked_ -= room - size;
      const Bytes bytes = call.buffers->take(size);
      if (moved_bytes(call, error, size, room)) {
        expect(!reading_is_over_ && !is_too_late, "no byte follows eof or an error");
        read_.insert(read_.end(), bytes.begin(), bytes.end());
      } else if (error && !was_turned_away(call, error)) {
        reading_is_over_ = true;
        if (is_peers_abort(error)) return;
        expect_error(error, ended_receiving_ || peer_->ended_sending_ ? asio::error::eof : success);
        saw_real_eof_ = saw_real_eof_ || !ended_receiving_;
      }
    };
    stream_->async_read_some(call.buffers->pieces(), handler<std::size_t>(call, check));
  }

  /// Checks what reads and writes have in common.
  bool moved_bytes(const Attempt& call, error_code error, std::size_t size, std::size_t most) {
    expect((size != 0) == (!error && most != 0), "bytes move exactly with success");
    if (most == 0) expect_error(error, success);
    if (size != 0) expect_in_order(call);
    return size != 0;
  }

  [[nodiscard]] bool is_peers_abort(error_code error) const {
    if (error == asio::error::connection_reset && peer_->aborted_) return true;
    // TCP answers bytes for a closed socket with a reset, and tells of a reset only once.
    return on_tcp() && (error == asio::error::broken_pipe
                            ? peer_->aborted_.load()
                            : error == asio::error::connection_reset && peer_->leaving_);
  }

  void leave_early() {
    if (dice.one_in(2)) {
      return shut_down(dice.pick<Stream::shutdown_type>(
          {Stream::shutdown_send, Stream::shutdown_receive, Stream::shutdown_both}));
    }
    if (!dice.one_in(3)) return close_in_order();
    note("abort()");
    aborted_ = ended_sending_ = true;
    stream_->abort();
    note_closed();
  }

  void shut_down(Stream::shutdown_type what) {
    note("shutdown " + std::to_string(what));
    if (what != Stream::shutdown_receive) ended_sending_ = true;
    if (what != Stream::shutdown_send) ended_receiving_ = true;
    stream_->shutdown(what);
  }

  void close_in_order() {
    leaving_ = ended_sending_ = true;
    if (dice.one_in(2)) return close(stream_);
    Attempt& call = begin(Attempt::other, "async_close");
    is_closing_ = true;
    stream_->async_close(handler(call, [this](error_code error, auto) {
      if (is_peers_abort(error) || (error == asio::error::broken_pipe && peer_->leaving_)) return;
      expect_error(error, success);
    }));
    note_closed();
  }

  StreamEnd* peer_ = nullptr;
  bool leaves_early_;
  std::size_t ring_size_;
  Bytes written_;
  Bytes read_;
  std::atomic<std::size_t> offered_ = 0;  ///< Accepted bytes, and those of pending writes.
  std::atomic<bool> ended_sending_ = false;
  std::atomic<bool> leaving_ = false;
  std::atomic<bool> aborted_ = false;
  std::atomic<std::size_t> asked_ = 0;  ///< Bytes read, and the room of pending reads.
  std::atomic<bool> ended_receiving_ = false;
  bool reading_is_over_ = false;
  bool saw_real_eof_ = false;
  bool is_closing_ = false;
  std::unique_ptr<Stream> stream_;
};

StreamOptions random_stream_options(Dice& dice) {
  return {.receive_buffer_size = dice.pick({128 << 10, 200'001, 1 << 20}),
          .send_buffer_size = dice.pick({4 << 10, 10'001, 128 << 10, 1 << 20}),
          .tuning = {.max_inline_size = dice.pick({0, 64, 200})}};
}

void play_stream(Round& round) {
  Dice& dice = round.dice();
  const std::array options{random_stream_options(dice), random_stream_options(dice)};
  StreamAcceptor acceptor(round.executor(1), {rdma_address(), 0}, options[1]);
  Stream stream(round.executor(0), options[0]);
  const Outcome<Stream> accepted;
  const Outcome<> connected;
  acceptor.async_accept(accepted);
  stream.async_connect(acceptor.local_endpoint(), connected);
  round.value_of(connected);

  StreamEnd client(round, 0, std::move(stream), options[0].receive_buffer_size, dice.one_in(3));
  StreamEnd server(round, 1, round.value_of(accepted), options[1].receive_buffer_size,
                   dice.one_in(3));
  client.meet(server);
  server.meet(client);
  round.allow_squeezing();
  round.play(client, server);
  client.expect_delivered();
  server.expect_delivered();
}

}  // namespace

TEST_CASE("a Stream keeps its promises under any mix of calls") { play_rounds(play_stream); }

}  // namespace asio_rdma::test
