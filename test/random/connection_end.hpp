#pragma once

#include <list>

#include "random/actor.hpp"
#include "random/message_log.hpp"

namespace asio_rdma::test {

/// The model of one end of a `Connection`.
///
/// Each end exposes memory that only its peer touches, and the peer keeps a shadow of that memory.
class ConnectionEnd final : public Actor {
 public:
  /// `leaves_early` lets this end disconnect or close amid the traffic.
  ConnectionEnd(Round& round, std::size_t side, Connection connection, bool leaves_early);

  void meet(ConnectionEnd& peer);

  /// After the round: compares what this end sent and wrote with what the peer has.
  void expect_delivered() const;

 private:
  struct Range {
    std::size_t offset = 0;
    std::size_t size = 0;
  };
  /// A read or an atomic that is pending. A later write may overtake it, unless it is fenced.
  struct Fetch {
    Range range;
    bool is_read = false;
  };

  void step() override;
  void rest() override;
  [[nodiscard]] bool is_stuck(const Attempt& call) const override;
  [[nodiscard]] std::string diagnostic() const override;

  // Transfers.
  void send();
  void write();
  void write_with_immediate();
  void read(Range range, bool is_last);
  void random_read();
  void atomic();
  void refused_transfer();
  Attempt& begin_transfer(std::string name, std::unique_ptr<Buffers> buffers = {});
  bool transfer_succeeded(const Attempt& call, error_code error, error_code refusal = {});
  SentMessage* log_message(const SentMessage& message);
  Handler<std::size_t> message_handler(Attempt& call, SentMessage& message);
  Range random_range();
  [[nodiscard]] RemoteBuffer remote(Range range) const;
  [[nodiscard]] bool may_overtake(Range range, bool reads_only) const;

  // Receives.
  void receive(bool whole);
  void try_receive();
  bool receive_succeeded(const Attempt& call, error_code error);
  void take(Message message);
  void log_arrival(ReceivedMessage message);
  void release_held();

  // Endings.
  void leave();
  void disconnect();
  void wait_for_end();
  [[nodiscard]] bool anyone_leaves() const { return leaving_ || peer_->leaving_; }

  ConnectionEnd* peer_ = nullptr;
  ProtectionDomain domain_;
  ConnectionLimits limits_;
  bool leaves_early_;
  bool has_atomics_;

  /// The first half is for any access. Each write with immediate data gets fresh bytes of the
  /// second, so that the receiver can look at them.
  MemoryRegion exposed_;
  std::size_t half_;
  Bytes exposed_when_closed_;
  Bytes shadow_;
  bool shadow_is_exact_ = true;
  std::size_t second_half_used_ = 0;
  std::list<Fetch> fetches_;

  std::deque<SentMessage> sent_;
  std::vector<ReceivedMessage> received_;
  std::vector<std::pair<Message, Bytes>> held_;
  std::size_t next_message_exceeds_ = 0;  ///< One more than the buffers that were too small.

  // iWARP has no retry, so there a sender counts the peer's free receive buffers. Each message
  // vouches for the buffers that were released before it was begun.
  std::size_t released_ = 0;
  std::array<std::atomic<std::size_t>, most_steps> released_before_message_{};
  std::size_t released_by_peer_ = 0;
  std::atomic<std::size_t> messages_begun_ = 0;

  std::vector<const Attempt*> disconnects_;
  std::vector<std::size_t> must_be_shut_down_;
  bool last_read_begun_ = false;
  std::atomic<bool> settled_ = false;  ///< All that this end began has reached the peer.
  std::atomic<bool> leaving_ = false;
  bool disconnect_is_over_ = false;
  bool confirmed_by_disconnect_ = false;
  bool transfer_failed_ = false;
  bool saw_eof_ = false;

  // Last, so that it closes before any memory goes.
  std::unique_ptr<Connection> connection_;
};

}  // namespace asio_rdma::test
