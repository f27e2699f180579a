#pragma once

#include <asio_rdma/message_options.hpp>

#include "connection/upper_layer.hpp"
#include "memory/region.hpp"
#include "message/protocol.hpp"

namespace asio_rdma::detail {

/// A message socket's options as its device resolves them, and the memory that it sends from.
class MessageMemory final : public ProtocolMemory {
 public:
  /// Work requests in one post. Each has a cell, in which an inline frame waits for the post.
  static constexpr std::size_t cell_count = 16;
  static constexpr std::size_t cell_size = 256;
  /// Receives are posted again in batches of this many, for which there are extra buffers.
  static constexpr std::size_t receives_per_post = 4;

  /// With the window and the frame size in their ranges, but for no device.
  static messages::Hello hello_for(const MessageOptions& options) noexcept;
  static std::size_t receive_depth_for(const messages::Hello& hello) noexcept {
    return hello.receive_count() + receives_per_post - 1;
  }
  static std::size_t size_for(const MessageOptions& options) noexcept;

  MessageMemory(const std::shared_ptr<Domain>& domain, const MessageOptions& options);

  [[nodiscard]] PrivateData hello() const override { return encode(hello_); }
  [[nodiscard]] const messages::Hello& own_hello() const noexcept { return hello_; }
  [[nodiscard]] std::size_t grant_threshold() const noexcept { return grant_threshold_; }

  [[nodiscard]] std::byte* cells() const noexcept { return region_.data(); }
  /// The bounce buffer for frames that are not inline. It holds at least four.
  [[nodiscard]] std::span<std::byte> ring() const noexcept {
    return std::span(region_.data(), region_.memory().size()).subspan(cell_count * cell_size);
  }
  [[nodiscard]] std::uint32_t local_key() const noexcept { return region_.local_key(); }
  void deregister() noexcept { region_.deregister(); }

 private:
  messages::Hello hello_;
  std::size_t grant_threshold_;
  Region region_;
};

/// Throws `error::not_a_message_socket`.
messages::Hello message_hello_in(const PrivateData& data);

}  // namespace asio_rdma::detail
