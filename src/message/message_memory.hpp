#pragma once

#include <asio_rdma/message_options.hpp>

#include "connection/upper_layer.hpp"
#include "memory/region.hpp"
#include "message/protocol.hpp"

namespace asio_rdma::detail {

/// A message socket's options as its device resolves them, and the memory with which it always
/// makes progress: the small receives, and a small ring to send from.
class MessageMemory final : public ProtocolMemory {
 public:
  /// With the window and the frame size in their ranges, but for no device.
  static messages::Hello hello_for(const MessageOptions& options) noexcept;
  static std::size_t size() noexcept;

  MessageMemory(const std::shared_ptr<Domain>& domain, const MessageOptions& options);

  [[nodiscard]] PrivateData hello() const override { return encode(hello_); }
  [[nodiscard]] const messages::Hello& own_hello() const noexcept { return hello_; }
  [[nodiscard]] std::size_t grant_threshold() const noexcept { return grant_threshold_; }

  [[nodiscard]] ReceiveBuffers first_receives() const noexcept override;
  [[nodiscard]] std::span<std::byte> ring() const noexcept;
  [[nodiscard]] std::uint32_t local_key() const noexcept { return region_.local_key(); }

  /// The most that is worth pinning beyond that.
  [[nodiscard]] std::size_t large_receives_size() const noexcept;
  [[nodiscard]] std::size_t large_ring_size() const noexcept;
  /// In less than `large_receives_size()`, the receives get smaller first, and then fewer.
  [[nodiscard]] ReceiveBuffers large_receives_in(const Region& region) const noexcept;

  [[nodiscard]] std::size_t pinned_bytes() const noexcept override {
    return region_.pinned_bytes();
  }
  void deregister() noexcept override { region_.deregister(); }

 private:
  messages::Hello hello_;
  std::size_t grant_threshold_;
  Region region_;
};

/// Throws `error::not_a_message_socket`.
messages::Hello message_hello_in(const PrivateData& data);

}  // namespace asio_rdma::detail
