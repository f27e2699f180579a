#include "stream/stream_memory.hpp"

#include <algorithm>

#include "memory/ordering.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

// These keep what follows, and both halves of the ring, on a cache line.
constexpr std::size_t table_room = 128;
constexpr std::size_t cell_room = 320;
constexpr std::size_t notice_room = 256;
static_assert(rsocket::Outbound::table_size <= table_room);
static_assert(rsocket::Protocol::max_steps_in_flight * sizeof(StreamMemory::Cell) <= cell_room);
static_assert(StreamMemory::receive_depth * sizeof(std::uint32_t) <= notice_room);

}  // namespace

// Without immediate data no completion tells of an announcement, and the table is polled.
unsigned StreamMemory::ring_access(const Domain& domain) {
  return IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE |
         (domain.device()->behaviour().has_send_with_immediate ? bulk_ordering() : 0);
}

unsigned StreamMemory::send_access() { return IBV_ACCESS_LOCAL_WRITE | bulk_ordering(); }

rsocket::Ring StreamMemory::ring_in(const Region& region, std::size_t offset,
                                    std::size_t most) noexcept {
  const std::byte* const data = region.data() + offset;
  return {{data, std::min(region.memory().size() - offset, most)},
          reinterpret_cast<std::uintptr_t>(data),
          region.remote_key()};
}

StreamMemory::StreamMemory(const std::shared_ptr<Domain>& domain)
    : exposed_(domain, verbs::page_size(), ring_access(*domain)),
      local_(domain, verbs::page_size(), send_access()),
      local_key_(local_.local_key()) {
  const rsocket::Ring ring = for_protocol().ring;
  hello_.credits = window;
  hello_.table = {ring.address - table_room, ring.key, rsocket::Outbound::slots};
  hello_.first_piece = {ring.address, ring.key, static_cast<std::uint32_t>(ring.bytes.size() / 2)};
  hello_.is_ours = true;
}

ReceiveBuffers StreamMemory::first_receives() const noexcept {
  return {local_.data() + cell_room, local_key_, receive_depth, sizeof(std::uint32_t)};
}

rsocket::Memory StreamMemory::for_protocol() const noexcept {
  using Table = decltype(rsocket::Memory::table);
  const std::span local(local_.data(), local_.memory().size());
  return {.ring = ring_in(exposed_, table_room, SIZE_MAX),
          .table = Table(exposed_.data(), Table::extent),
          .send_buffer = local.subspan(cell_room + notice_room)};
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
