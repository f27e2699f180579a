#include "stream/stream_memory.hpp"

#include <algorithm>

#include "memory/ordering.hpp"
#include "verbs/failure.hpp"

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

std::size_t ring_size_for(const StreamOptions& options) noexcept {
  return std::clamp(options.receive_buffer_size, smallest_stream_ring, largest_stream_buffer) / 2 *
         2;
}

std::size_t send_buffer_size_for(const StreamOptions& options) noexcept {
  return std::clamp(options.send_buffer_size, smallest_send_buffer, largest_stream_buffer);
}

// Without immediate data no completion tells of an announcement, and the table is polled.
unsigned ring_ordering(const Domain& domain) {
  return domain.device()->behaviour().has_send_with_immediate ? bulk_ordering() : 0;
}

}  // namespace

std::size_t StreamMemory::size_for(const StreamOptions& options) noexcept {
  return table_room + ring_size_for(options) + cell_room + send_buffer_size_for(options);
}

StreamMemory::StreamMemory(const std::shared_ptr<Domain>& domain, const StreamOptions& options)
    : exposed_(domain, table_room + ring_size_for(options),
               IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | ring_ordering(*domain)),
      local_(domain, cell_room + send_buffer_size_for(options),
             IBV_ACCESS_LOCAL_WRITE | bulk_ordering()),
      local_key_(local_.local_key()) {
  const auto address = reinterpret_cast<std::uintptr_t>(exposed_.data());
  hello_.credits = window;
  hello_.table = {address, exposed_.remote_key(), rsocket::Outbound::slots};
  hello_.first_piece = {address + table_room, exposed_.remote_key(),
                        static_cast<std::uint32_t>(ring_size_for(options) / 2)};
}

rsocket::Memory StreamMemory::for_protocol() const noexcept {
  using Table = decltype(rsocket::Memory::table);
  return {.ring = {exposed_.data() + table_room, exposed_.memory().size() - table_room},
          .table = Table(exposed_.data(), Table::extent),
          .send_buffer = {local_.data() + cell_room, local_.memory().size() - cell_room}};
}

void StreamMemory::deregister() noexcept {
  exposed_.deregister();
  local_.deregister();
}

rsocket::Hello hello_in(const PrivateData& data, const verbs::Behaviour& device) {
  try {
    return rsocket::decode_hello(std::as_bytes(std::span(data.view())),
                                 !device.has_send_with_immediate);
  } catch (const rsocket::Violation& violation) {
    throw verbs::Failure(
        error::not_a_stream,
        std::string("a Stream (rsocket version 1) refuses its peer: ") + violation.what());
  }
}

}  // namespace asio_rdma::detail
