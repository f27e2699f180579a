#pragma once

#include <array>
#include <asio_rdma/detail/initiate.hpp>
#include <vector>

namespace asio_rdma::detail {

/// The transfer of a blocking call, which lives on the caller's stack and has no handler.
class BlockingTransfer : public Transfer {
 public:
  template <class Buffers>
  explicit BlockingTransfer(const Buffers& buffers) {
    std::size_t count = 0;
    for_each_segment(buffers, [&](asio::mutable_buffer segment) {
      if (count == few_.size()) many_.assign(few_.begin(), few_.end());
      count < few_.size() ? static_cast<void>(few_[count] = segment) : many_.push_back(segment);
      ++count;
      size += segment.size();
    });
    set_segments({many_.empty() ? few_.data() : many_.data(), count});
  }
  template <std::convertible_to<asio::const_buffer> Buffer>
  explicit BlockingTransfer(const Buffer& buffer) noexcept : few_{as_segment(buffer)} {
    size = few_[0].size();
    set_segments({few_.data(), size != 0 ? 1U : 0U});
  }
  BlockingTransfer(const BlockingTransfer&) = delete;
  BlockingTransfer& operator=(const BlockingTransfer&) = delete;
  ~BlockingTransfer() = default;

 private:
  std::array<asio::mutable_buffer, 8> few_;
  std::vector<asio::mutable_buffer> many_;
};

/// Makes the throwing form of a call from its `error_code&` form.
template <class Call>
auto or_throw(const char* what, Call call) {
  error_code error;
  auto result = call(error);
  if (error) throw system_error(error, what);
  return result;
}

}  // namespace asio_rdma::detail
