#pragma once

#include <asio_rdma/detail/asio.hpp>
#include <asio_rdma/detail/internals.hpp>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <utility>

namespace asio_rdma {

namespace detail {

/// What keeps the bytes of a `Message`.
class MessageOwner {
 public:
  /// The message is being destroyed, on any thread.
  virtual void take_back(std::uint32_t buffer_index) noexcept = 0;

 protected:
  ~MessageOwner() = default;
};

/// What the adapter reported of one receive.
struct Arrival {
  std::uint32_t buffer_index = 0;
  std::uint32_t size = 0;
  std::uint32_t immediate = 0;
  bool has_immediate = false;
  bool is_write = false;
};

}  // namespace detail

/// A received message, in one of the connection's receive buffers.
///
/// The buffer is on loan: it counts against `receive_depth` until the message is destroyed. A
/// message may outlive its connection and its context, and may be destroyed on any thread.
///
/// A `MessageSocket`'s message may lie on the heap instead, and keeping it holds nothing up.
class Message {
 public:
  /// Holds no message.
  Message() noexcept = default;

  Message(Message&& other) noexcept
      : owner_(std::move(other.owner_)),
        data_(std::exchange(other.data_, {})),
        arrival_(std::exchange(other.arrival_, {})) {}

  Message& operator=(Message&& other) noexcept {
    Message taken(std::move(other));
    std::swap(owner_, taken.owner_);
    std::swap(data_, taken.data_);
    std::swap(arrival_, taken.arrival_);
    return *this;
  }

  /// Posts the buffer again, before any later send.
  ~Message() {
    if (owner_) owner_->take_back(arrival_.buffer_index);
  }

  /// The bytes that were sent; none for a write. A `Connection`'s are registered, so sending them
  /// on copies nothing.
  [[nodiscard]] asio::mutable_buffer data() const noexcept { return data_; }

  /// The sender's `PostOptions::immediate`.
  [[nodiscard]] std::optional<std::uint32_t> immediate() const noexcept {
    return arrival_.has_immediate ? std::optional(arrival_.immediate) : std::nullopt;
  }

  /// For a write with immediate data, how many bytes it wrote. Nothing for a send.
  [[nodiscard]] std::optional<std::size_t> written_size() const noexcept {
    return arrival_.is_write ? std::optional<std::size_t>(arrival_.size) : std::nullopt;
  }

  /// Whether this holds a message, even one of no bytes.
  explicit operator bool() const noexcept { return owner_ != nullptr; }

 private:
  friend detail::Internals;

  std::shared_ptr<detail::MessageOwner> owner_;
  asio::mutable_buffer data_;
  detail::Arrival arrival_;
};

}  // namespace asio_rdma
