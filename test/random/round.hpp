#pragma once

#include <array>
#include <atomic>
#include <condition_variable>
#include <mutex>

#include "random/dice.hpp"
#include "random/expect.hpp"
#include "support/bed.hpp"

namespace asio_rdma::test {

class Actor;

/// One seed's play between two ends: their contexts and executors, the way in which those run, and
/// the first failure. The seed fixes each end's dice, but not the timing.
class Round {
 public:
  explicit Round(std::uint64_t seed);
  Round(const Round&) = delete;
  Round& operator=(const Round&) = delete;
  ~Round() { set_pinned_memory_limit(SIZE_MAX); }

  /// For sockets on RDMA: in some rounds the limit on pinned memory comes and goes, so that their
  /// buffers grow, are refused and shrink amid the traffic.
  void allow_squeezing() { is_squeezed_ = !on_tcp() && dice_.one_in(3); }
  [[nodiscard]] bool is_squeezed() const { return is_squeezed_; }

  /// For the set-up. Each end has dice of its own.
  [[nodiscard]] Dice& dice() { return dice_; }
  /// The largest size of an operation in this round.
  [[nodiscard]] std::size_t scale() const { return scale_; }

  /// `side` is 0 for the client and 1 for the server.
  [[nodiscard]] asio::any_io_executor executor(std::size_t side) const { return executors_[side]; }
  [[nodiscard]] bool runs_on_executor(std::size_t side) const;

  /// For the set-up: runs the contexts on this thread until the operation is complete.
  template <class Result>
  error_code error_of(const Outcome<Result>& outcome) {
    while (!outcome.done()) poll_for_setup();
    return outcome.error();
  }
  template <class Result>
  Result value_of(const Outcome<Result>& outcome) {
    expect_error(error_of(outcome), success);
    return std::move(outcome.result());
  }

  /// Runs the contexts until they are out of work. Throws if an end has failed, has a handler
  /// left, or hangs.
  void play(Actor& client, Actor& server);

  /// Both ends' latest steps.
  [[nodiscard]] const std::string& history() const { return history_; }
  [[nodiscard]] std::string describe() const;

  // For the ends, from any thread.
  void note_progress() { ++events_; }
  void fail(const std::string& reason);

 private:
  enum class Way { run, run_one, poll, run_for, strands, context_per_thread, contexts_in_turn };
  static constexpr std::size_t way_count = 7;

  void poll_for_setup();
  void run_contexts();
  void watch_for_hang();

  Dice dice_;
  Way way_;
  std::size_t scale_;
  bool is_squeezed_ = false;
  std::array<asio::io_context, 2> contexts_;
  std::array<asio::any_io_executor, 2> executors_;
  std::string history_;

  std::atomic<std::size_t> events_ = 0;
  std::mutex mutex_;
  std::condition_variable ended_;
  bool has_ended_ = false;
  std::string failure_;
};

Polling random_polling(Dice& dice);

/// The client's end and the server's, each with random options.
std::array<MessageSocket, 2> connect_message_sockets(Round& round);

/// Calls `model` with one round after another, and fails the test with the seed of one that throws.
///
/// `RANDOM_SEED` is the first seed. `RANDOM_ROUNDS` or `RANDOM_SECONDS` sets the length.
void play_rounds(void (*model)(Round&));

}  // namespace asio_rdma::test
