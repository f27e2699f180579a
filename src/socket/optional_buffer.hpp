#pragma once

#include <functional>
#include <memory>

#include "engine/engine.hpp"
#include "memory/region.hpp"

namespace asio_rdma::detail {

/// The larger buffer that one direction of a socket pins while it is busy. This decides when to ask
/// the budget for one and when to give it back. The carrier moves its protocol in and out.
///
/// The carrier counts *strain*: each event that a larger buffer would have spared. So many of
/// those make a *lap*, which is about one round of the socket's own small buffer.
class OptionalBuffer {
 public:
  /// Counters that only grow.
  struct Flow {
    std::uint64_t bytes;
    /// Rises when the sender has had nothing more to send.
    std::uint64_t pauses;
    /// Rises with the other direction's traffic.
    std::uint64_t answers;
  };

  enum class State {
    none,
    offered,  // The carrier is to begin to use the region, and then call `accept`.
    in_use,
    recalled,  // The carrier is to leave the region, and then call `release`.
  };

  /// `access` is a set of `ibv_access_flags`. The owner is visited when the state changes.
  OptionalBuffer(IoObject& owner, std::shared_ptr<Domain> domain, unsigned access,
                 std::uint64_t strain_per_lap, std::function<Flow()> flow);

  /// A buffer of no more than the socket's own `small` one is never asked for.
  void set_bounds(std::size_t small, std::size_t most) noexcept;

  /// May come in the midst of a poll.
  void note_strain(std::uint64_t total) noexcept {
    if (total >= lap_end_) end_lap(total);
  }

  [[nodiscard]] State state() const noexcept { return state_; }
  [[nodiscard]] bool is_changing() const noexcept {
    return state_ == State::offered || state_ == State::recalled;
  }
  [[nodiscard]] const Region& region() const noexcept { return *region_; }
  void accept() noexcept { state_ = State::in_use; }
  void release() noexcept;

  /// Lets go of the device. The bytes stay readable.
  void deregister() noexcept;
  [[nodiscard]] std::size_t pinned_bytes() const noexcept {
    return region_ ? region_->pinned_bytes() : 0;
  }

 private:
  using Claim = verbs::PinCharge::Claim;

  void end_lap(std::uint64_t strain) noexcept;
  void ask(Claim claim);
  void review();

  IoObject& owner_;
  /// Null once deregistered.
  std::shared_ptr<Domain> domain_;
  unsigned access_;
  std::size_t most_ = 0;
  std::function<Flow()> flow_;

  std::uint64_t strain_per_lap_;
  std::uint64_t lap_end_ = strain_per_lap_;
  Flow at_lap_{};
  Clock::time_point lap_began_;
  /// Laps in a row that look like one long transfer.
  unsigned bulk_laps_ = 0;
  /// Laps of any kind since `busy_since_`.
  unsigned busy_laps_ = 0;
  Clock::time_point busy_since_;
  Clock::time_point next_claim_;

  State state_ = State::none;
  std::unique_ptr<Region> region_;
  BlockingCall registration_;
  Deadline review_{[this] { review(); }};
  unsigned reviews_ = 0;
  std::uint64_t bytes_at_review_ = 0;
};

}  // namespace asio_rdma::detail
