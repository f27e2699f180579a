#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <cstdint>
#include <vector>

namespace asio_rdma::detail {

/// Which of an object's pending operations to cancel.
struct Cancellation {
  /// Null for all.
  Operation* only = nullptr;
  /// False if the operation may be cancelled only while it has had no effect.
  bool effects_allowed = true;

  [[nodiscard]] bool selects(const Operation& operation) const noexcept {
    return only == nullptr || only == &operation;
  }
};

/// Leads from a cancellation slot to its operation in constant time, for as long as that is
/// pending.
///
/// Neither may point at the other: the signal can be gone before the operation completes, and can
/// be emitted after the operation has been freed.
class CancellationTickets {
 public:
  struct Ticket {
    std::uint32_t number = 0;
    std::uint64_t generation = 0;
  };

  Ticket issue(Operation& operation) {
    if (first_free_ == 0) {
      entries_.emplace_back();
      first_free_ = static_cast<std::uint32_t>(entries_.size());
    }
    Entry& entry = entries_[first_free_ - 1];
    operation.ticket = std::exchange(first_free_, entry.next_free);
    entry.operation = &operation;
    return {operation.ticket, entry.generation};
  }

  void revoke(Operation& operation) noexcept {
    Entry& entry = entries_[operation.ticket - 1];
    ++entry.generation;
    entry.next_free = std::exchange(first_free_, std::exchange(operation.ticket, 0));
  }

  /// Null once the operation has completed.
  [[nodiscard]] Operation* find(Ticket ticket) const noexcept {
    if (ticket.number == 0) return nullptr;
    const Entry& entry = entries_[ticket.number - 1];
    return entry.generation == ticket.generation ? entry.operation : nullptr;
  }

 private:
  struct Entry {
    Operation* operation = nullptr;
    std::uint64_t generation = 0;
    std::uint32_t next_free = 0;
  };

  /// Numbers count from 1.
  std::vector<Entry> entries_;
  std::uint32_t first_free_ = 0;
};

}  // namespace asio_rdma::detail
