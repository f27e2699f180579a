#pragma once

#include <cstddef>
#include <utility>

/// The process's one budget of pinned memory. Any thread may use it.
///
/// *Required* memory is what a region, a queue or a socket's minimum takes. *Optional* memory buys
/// only speed: it gets three quarters of what the required memory leaves, in fair shares.
namespace asio_rdma::verbs {

std::size_t page_size() noexcept;
/// What pinning `size` bytes at `address` costs.
std::size_t pinned_size(std::size_t size, const void* address = nullptr) noexcept;

/// Bytes that count against the budget for as long as this lives.
class PinCharge {
 public:
  /// Why optional memory is wanted. Small transfers may use only a quarter of it.
  enum class Claim : bool { small_transfers, bulk };

  /// Throws a `Failure` at the limit that the program has set. The kernel enforces its own.
  static PinCharge required(std::size_t size);
  /// As much of `most` as is fair, or nothing if that is below `least`. Both are whole pages.
  static PinCharge optional(Claim claim, std::size_t least, std::size_t most) noexcept;

  PinCharge() noexcept = default;
  PinCharge(PinCharge&& other) noexcept
      : size_(std::exchange(other.size_, 0)), is_optional_(other.is_optional_) {}
  PinCharge& operator=(PinCharge other) noexcept {
    std::swap(size_, other.size_);
    std::swap(is_optional_, other.is_optional_);
    return *this;
  }
  ~PinCharge();

  explicit operator bool() const noexcept { return size_ != 0; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

 private:
  PinCharge(std::size_t size, bool is_optional) noexcept : size_(size), is_optional_(is_optional) {}

  std::size_t size_ = 0;
  bool is_optional_ = false;
};

namespace pin_budget {

/// `SIZE_MAX` for none.
std::size_t limit() noexcept;

/// Counts a refusal. The first one is said on standard error.
void note_refusal() noexcept;
/// The same for optional memory, unless only its own bound has refused it.
void note_optional_refusal() noexcept;
/// Required memory has found no room: for a few seconds, all optional memory is wanted back.
void recall_optional() noexcept;
/// Whether a recall can make room.
bool has_optional() noexcept;

// For a holder of `size` optional bytes.

/// Whether required memory needs them.
bool is_recalled() noexcept;
/// Whether they exceed a fair share, while another claim goes short.
bool exceeds_share(std::size_t size) noexcept;
/// Whether a new claim for bulk would get at least twice as many.
bool could_double(std::size_t size) noexcept;

}  // namespace pin_budget
}  // namespace asio_rdma::verbs
