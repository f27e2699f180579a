#pragma once

#include <cstddef>

namespace asio_rdma::detail {

/// Zeroed, whole pages. They share no page with other data, so pinning them pins nothing else.
class Pages {
 public:
  /// No memory for a size of 0.
  explicit Pages(std::size_t size = 0);
  Pages(const Pages&) = delete;
  Pages& operator=(const Pages&) = delete;
  ~Pages();

  [[nodiscard]] std::byte* data() const noexcept { return data_; }

 private:
  std::byte* data_ = nullptr;
  void* mapping_ = nullptr;
  std::size_t mapped_size_;
};

}  // namespace asio_rdma::detail
