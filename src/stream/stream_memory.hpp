#pragma once

#include <asio_rdma/memory_region.hpp>
#include <asio_rdma/stream_options.hpp>

#include "connection/layer.hpp"
#include "memory/pages.hpp"
#include "stream/protocol.hpp"

namespace asio_rdma::detail {

/// The buffers of one stream, in a protection domain of its own, and the hello that offers them.
class StreamMemory {
 public:
  /// Where a step's announcement and, on iWARP, its notice lie while it is in flight.
  struct Cell {
    std::array<std::byte, rsocket::Piece::wire_size> announcement;
    std::uint32_t notice;
  };

  /// librdmacm sends without polling until its own buffers are full, and meanwhile each of our
  /// credit notices costs it a receive. A wide window keeps those few.
  static constexpr std::uint16_t window = 256;
  static constexpr std::size_t receive_depth = window + rsocket::Protocol::spare_receives;

  StreamMemory(const ProtectionDomain& domain, const StreamOptions& options);

  [[nodiscard]] rsocket::Hello hello() const noexcept { return hello_; }
  [[nodiscard]] rsocket::Memory for_protocol() const noexcept;
  /// Each comes round again after as many steps as can be in flight.
  Cell& next_cell() noexcept;

  /// Lets go of the device. The ring stays readable.
  void deregister() noexcept;

 private:
  std::size_t ring_size_;
  std::size_t send_buffer_size_;
  /// The table, and then the ring. The peer reaches nothing else.
  Pages exposed_;
  /// The cells, and then the send buffer.
  Pages local_;
  MemoryRegion exposed_region_;
  MemoryRegion local_region_;
  rsocket::Hello hello_;
  std::size_t cells_used_ = 0;
};

/// The connection that a stream runs on.
ConnectionOptions connection_options_for(const StreamOptions& options) noexcept;

/// Checks a client's hello, and attaches a `StreamMemory`.
Layer stream_layer(const StreamOptions& options);

/// Throws a `Refusal` with `error::not_a_stream`.
rsocket::Hello hello_in(const PrivateData& data, const Device& device);

}  // namespace asio_rdma::detail
