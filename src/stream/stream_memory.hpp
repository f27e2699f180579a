#pragma once

#include <asio_rdma/stream_options.hpp>

#include "connection/upper_layer.hpp"
#include "memory/region.hpp"
#include "stream/protocol.hpp"

namespace asio_rdma::detail {

/// The buffers of one stream, and the hello that offers them.
class StreamMemory final : public ProtocolMemory {
 public:
  /// Where a step's announcement, and a notice that is a SEND, lie while the step is in flight.
  struct Cell {
    std::array<std::byte, rsocket::Piece::wire_size> announcement;
    std::uint32_t notice;
  };

  /// librdmacm sends without polling until its own buffers are full, and meanwhile each of our
  /// credit notices costs it a receive. A wide window keeps those few.
  static constexpr std::uint16_t window = 256;
  static constexpr std::size_t receive_depth = window + rsocket::Protocol::spare_receives;

  static std::size_t size_for(const StreamOptions& options) noexcept;

  StreamMemory(const std::shared_ptr<Domain>& domain, const StreamOptions& options);

  [[nodiscard]] PrivateData hello() const override { return encode(hello_); }
  [[nodiscard]] const rsocket::Hello& own_hello() const noexcept { return hello_; }
  [[nodiscard]] rsocket::Memory for_protocol() const noexcept;

  /// Each comes round again after as many steps as can be in flight.
  [[nodiscard]] Cell& cell(std::size_t step) const noexcept {
    return reinterpret_cast<Cell*>(local_.data())[step % rsocket::Protocol::max_steps_in_flight];
  }
  /// Of the cells and the send buffer.
  [[nodiscard]] std::uint32_t local_key() const noexcept { return local_key_; }

  /// Lets go of the device. The ring stays readable.
  void deregister() noexcept;

 private:
  /// The table, and then the ring. The peer reaches nothing else.
  Region exposed_;
  /// The cells, and then the send buffer.
  Region local_;
  std::uint32_t local_key_;
  rsocket::Hello hello_;
};

/// Throws a `Failure` with `error::not_a_stream`.
rsocket::Hello hello_in(const PrivateData& data, const verbs::Behaviour& device);

}  // namespace asio_rdma::detail
