#include "stream/stream_memory.hpp"

#include <algorithm>
#include <asio_rdma/device.hpp>

namespace asio_rdma::detail {
namespace {

// Small pieces would take many credit notices, as a narrow window would.
constexpr std::size_t smallest_stream_ring = std::size_t{128} << 10;
constexpr std::size_t smallest_send_buffer = std::size_t{4} << 10;
constexpr std::size_t largest_stream_buffer = std::size_t{512} << 20;

// Both keep what follows on a cache line.
constexpr std::size_t table_room = 64;
constexpr std::size_t cell_room = 512;
static_assert(rsocket::Outbound::table_size <= table_room);
static_assert(rsocket::Protocol::max_steps_in_flight * sizeof(StreamMemory::Cell) <= cell_room);

}  // namespace

StreamMemory::StreamMemory(const ProtectionDomain& domain, const StreamOptions& options)
    : ring_size_(
          std::clamp(options.receive_buffer_size, smallest_stream_ring, largest_stream_buffer) / 2 *
          2),
      send_buffer_size_(
          std::clamp(options.send_buffer_size, smallest_send_buffer, largest_stream_buffer)),
      exposed_(table_room + ring_size_),
      local_(cell_room + send_buffer_size_),
      exposed_region_(domain, asio::buffer(exposed_.data(), table_room + ring_size_),
                      Access::remote_write),
      local_region_(domain, asio::buffer(local_.data(), cell_room + send_buffer_size_)) {
  const RemoteBuffer remote = exposed_region_.remote();
  hello_.credits = window;
  hello_.table = {remote.address, remote.key, rsocket::Outbound::slots};
  hello_.first_piece = {remote.address + table_room, remote.key,
                        static_cast<std::uint32_t>(ring_size_ / 2)};
}

rsocket::Memory StreamMemory::for_protocol() const noexcept {
  using Table = decltype(rsocket::Memory::table);
  return {.ring = {exposed_.data() + table_room, ring_size_},
          .table = Table(exposed_.data(), Table::extent),
          .send_buffer = {local_.data() + cell_room, send_buffer_size_}};
}

StreamMemory::Cell& StreamMemory::next_cell() noexcept {
  const std::size_t index = cells_used_++ % rsocket::Protocol::max_steps_in_flight;
  return reinterpret_cast<Cell*>(local_.data())[index];
}

void StreamMemory::deregister() noexcept {
  exposed_region_ = {};
  local_region_ = {};
}

ConnectionOptions connection_options_for(const StreamOptions& options) noexcept {
  ConnectionOptions chosen{
      // On iWARP a step is two requests.
      .send_depth = 2 * rsocket::Protocol::max_steps_in_flight,
      .receive_depth = StreamMemory::receive_depth,
      .receive_buffer_size = sizeof(std::uint32_t),
      // Only for iWARP's check of what has arrived.
      .read_depth = 1,
      .connect_timeout = options.connect_timeout,
      .send_timeout = options.send_timeout,
      .keepalive = options.keepalive,
      .tuning = options.tuning,
  };
  chosen.tuning.max_segments = 1;
  // librdmacm counts on it: its notices can outnumber the receives that they are granted.
  chosen.tuning.peer_rnr_retry_count = 7;
  return chosen;
}

Layer stream_layer(const StreamOptions& options) {
  return [options](const Device& device, const PrivateData* request) {
    if (request != nullptr) hello_in(*request, device);
    const ProtectionDomain domain(device);
    const auto memory = std::make_shared<StreamMemory>(domain, options);
    return Preparation{domain, encode(memory->hello()), memory};
  };
}

rsocket::Hello hello_in(const PrivateData& data, const Device& device) {
  try {
    return rsocket::decode_hello(std::as_bytes(std::span(data.view())),
                                 device.transport() == Transport::iwarp);
  } catch (const rsocket::Violation& violation) {
    throw Refusal(
        error::not_a_stream,
        std::string("a Stream (rsocket version 1) refuses its peer: ") + violation.what());
  }
}

}  // namespace asio_rdma::detail
