#pragma once

#include <algorithm>
#include <asio_rdma/detail/asio.hpp>
#include <optional>

#include "message/wire.hpp"

namespace asio_rdma::detail::messages {

/// On TCP, what stands before each message.
using SizeField = boost::endian::big_uint64_t;
/// In place of a size: I send no more.
inline constexpr std::uint64_t end_mark = UINT64_MAX;
/// In place of a size: I receive no more. The low 32 bits count the messages that were taken.
inline constexpr std::uint64_t stop_mark = 0xfffffffe'00000000;

/// Finds the hello, the messages and the two marks in a TCP connection's bytes. It does no I/O.
///
/// It reads ahead, so that one system call brings a small message together with its size.
class TcpReader {
 public:
  static constexpr std::size_t capacity = 8192;

  explicit TcpReader(std::uint64_t max_message_size) noexcept
      : max_message_size_(max_message_size) {}

  /// Where the next bytes go. It is not empty while a message of up to `capacity` is incomplete.
  [[nodiscard]] asio::mutable_buffer room() noexcept;
  void commit(std::size_t size) noexcept { end_ += size; }
  /// Goes on to the next message, once the last has been taken. Throws a `Violation`.
  void parse();

  [[nodiscard]] const std::optional<Hello>& hello() const noexcept { return hello_; }
  [[nodiscard]] bool has_ended() const noexcept { return has_ended_; }
  /// After the stop mark: how many messages the peer has taken, modulo 2^32.
  [[nodiscard]] std::optional<std::uint32_t> taken_by_peer() const noexcept {
    return taken_by_peer_;
  }
  /// Whether a message's size is known, and not all of it has been taken.
  [[nodiscard]] bool has_message() const noexcept { return has_message_; }
  [[nodiscard]] std::size_t rest_of_message() const noexcept { return rest_; }
  /// The part of that rest which is here.
  [[nodiscard]] asio::const_buffer buffered() const noexcept {
    return {bytes_.data() + begin_, std::min(rest_, end_ - begin_)};
  }
  /// Takes `buffered()`, or else `size` bytes that the caller has received elsewhere.
  void take(std::size_t size) noexcept {
    begin_ += buffered().size();
    rest_ -= size;
    has_message_ = rest_ != 0;
  }

 private:
  void parse_hello();
  void parse_mark(std::uint64_t mark);

  std::uint64_t max_message_size_;
  std::optional<Hello> hello_;
  bool has_message_ = false;
  bool has_ended_ = false;
  std::optional<std::uint32_t> taken_by_peer_;
  std::size_t rest_ = 0;
  std::size_t begin_ = 0;
  std::size_t end_ = 0;
  std::array<std::byte, capacity> bytes_;
};

}  // namespace asio_rdma::detail::messages
