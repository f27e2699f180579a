#pragma once

#include "connection/upper_layer.hpp"
#include "memory/region.hpp"
#include "stream/protocol.hpp"

namespace asio_rdma::detail {

/// The two pages with which a stream always makes progress, and the hello that offers them.
class StreamMemory final : public ProtocolMemory {
 public:
  /// Where a step's announcement, and a notice that is a SEND, lie while the step is in flight.
  struct Cell {
    std::array<std::byte, rsocket::Piece::wire_size> announcement;
    std::uint32_t notice;
  };

  static constexpr std::uint16_t window = 48;
  static constexpr std::uint32_t receive_depth = window + rsocket::Protocol::spare_receives;

  /// The `ibv_access_flags` of a ring, and of a send buffer.
  static unsigned ring_access(const Domain& domain);
  static unsigned send_access();
  /// All of `region` from `offset` on, up to `most` bytes.
  static rsocket::Ring ring_in(const Region& region, std::size_t offset, std::size_t most) noexcept;

  explicit StreamMemory(const std::shared_ptr<Domain>& domain);

  [[nodiscard]] PrivateData hello() const override { return encode(hello_); }
  [[nodiscard]] ReceiveBuffers first_receives() const noexcept override;
  [[nodiscard]] const rsocket::Hello& own_hello() const noexcept { return hello_; }
  [[nodiscard]] rsocket::Memory for_protocol() const noexcept;

  /// Each comes round again after as many steps as can be in flight.
  [[nodiscard]] Cell& cell(std::size_t step) const noexcept {
    return reinterpret_cast<Cell*>(local_.data())[step % rsocket::Protocol::max_steps_in_flight];
  }
  /// Of the cells and the send buffer.
  [[nodiscard]] std::uint32_t local_key() const noexcept { return local_key_; }

  [[nodiscard]] std::size_t pinned_bytes() const noexcept override {
    return exposed_.pinned_bytes() + local_.pinned_bytes();
  }
  void deregister() noexcept override;

 private:
  /// The table, and then the ring. The peer reaches nothing else.
  Region exposed_;
  /// The cells, the receive buffers, and then the send buffer.
  Region local_;
  std::uint32_t local_key_;
  rsocket::Hello hello_;
};

/// Throws a `Failure` with `error::not_a_stream`.
rsocket::Hello hello_in(const PrivateData& data, const verbs::Behaviour& device);

}  // namespace asio_rdma::detail
