#pragma once

#include <cstddef>
#include <optional>

namespace asio_rdma::detail {

/// Hands out contiguous parts of a ring, which are given back in the same order.
class RingSpace {
 public:
  struct Part {
    std::size_t offset;
    /// To give back. It includes the ring's tail, if that had to be skipped.
    std::size_t charge;
  };

  explicit RingSpace(std::size_t capacity = 0) noexcept : capacity_(capacity) {}

  [[nodiscard]] std::size_t capacity() const noexcept { return capacity_; }
  [[nodiscard]] bool is_unused() const noexcept { return used_ == 0; }

  std::optional<Part> take(std::size_t size) noexcept {
    if (used_ == 0) next_ = 0;
    const bool wraps = size > capacity_ - next_;
    const Part part = wraps ? Part{0, capacity_ - next_ + size} : Part{next_, size};
    if (part.charge > capacity_ - used_) return std::nullopt;
    used_ += part.charge;
    next_ = part.offset + size;
    return part;
  }

  void give_back(std::size_t charge) noexcept { used_ -= charge; }

 private:
  std::size_t capacity_;
  std::size_t next_ = 0;
  std::size_t used_ = 0;
};

}  // namespace asio_rdma::detail
