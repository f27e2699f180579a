#include "rdma_server/needs.hpp"

#include <algorithm>

#include "common/numbers.hpp"

namespace programs {

std::uint64_t Needs::memory() const {
  constexpr std::uint64_t for_connection = 32 * kibibyte;
  constexpr std::uint64_t for_queue_entry = 512;
  constexpr std::uint64_t for_datagram = 4 * kibibyte;  // The library provides for the largest MTU.
  const std::uint64_t bytes = for_connection + exposed_size +
                              receive_depth * (receive_buffer_size + for_queue_entry) +
                              datagram_receives * (for_datagram + for_queue_entry);
  return (bytes + kibibyte - 1) / kibibyte * kibibyte;
}

Needs needs_of(const Request& request) {
  if (request.datagrams) return {.datagram_receives = request.datagram_receives()};
  // Even empty transfers need an address and a key.
  const std::uint64_t size = std::max<std::uint64_t>(request.size, 1);
  switch (request.operation) {
    case Operation::send:
      // A client that has an echo sends again, perhaps before the server learns that the echo's
      // buffer is free. So each message in flight needs two, or an overrun could kill an iWARP
      // link.
      return {.receive_depth = 2 * std::uint64_t{request.depth}, .receive_buffer_size = size};
    case Operation::write:
      return {.exposed_size = size * request.slots()};
    case Operation::read:
      return {.exposed_size = size + Request::read_slack};
    case Operation::fetch_add:
    case Operation::compare_swap:
      return {.exposed_size = size};
    case Operation::connect:
      break;
  }
  return {};
}

}  // namespace programs
