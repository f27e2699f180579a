#include "connection/tcp_table.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstdio>
#include <cstring>
#include <fstream>
#include <limits>
#include <mutex>

namespace asio_rdma::detail {
namespace {

/// As the kernel prints it: each 32 bits of the address as they lie in memory, and then the port.
std::string as_listed(const Endpoint& endpoint) {
  std::array<std::uint32_t, 4> words{};
  const asio::ip::address& address = endpoint.address();
  const std::size_t count = address.is_v4() ? 1 : words.size();
  if (address.is_v4()) {
    std::memcpy(words.data(), address.to_v4().to_bytes().data(), sizeof words[0]);
  } else {
    std::memcpy(words.data(), address.to_v6().to_bytes().data(), sizeof words);
  }
  std::string text;
  std::array<char, 16> digits{};
  const auto append = [&](const char* format, unsigned value) {
    static_cast<void>(std::snprintf(digits.data(), digits.size(), format, value));
    text += digits.data();
  };
  for (std::size_t word = 0; word < count; ++word) append("%08X", words[word]);
  append(":%04X", endpoint.port());
  return text;
}

std::uint32_t leading_number(const std::string& field, int base) {
  std::uint32_t number = 0;
  std::from_chars(field.data(), field.data() + field.size(), number, base);
  return number;
}

}  // namespace

void TcpTable::add(std::istream& listing) {
  constexpr std::string_view established = "01";
  std::string number, local, remote, state, queues, timer, retransmissions, user, probes;
  while (listing.ignore(std::numeric_limits<std::streamsize>::max(), '\n') >> number >> local >>
         remote >> state >> queues >> timer >> retransmissions >> user >> probes) {
    if (state != established) continue;
    sockets_[local + remote] = {.unacknowledged = leading_number(queues, 16),
                                .unanswered_retries = std::max(leading_number(retransmissions, 16),
                                                               leading_number(probes, 10))};
  }
}

std::optional<TcpState> TcpTable::find(const Endpoint& local, const Endpoint& remote) const {
  const auto found = sockets_.find(as_listed(local) + as_listed(remote));
  return found == sockets_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<TcpState> find_in_proc(const Endpoint& local, const Endpoint& remote,
                                     Clock::time_point not_before) {
  struct Reading {
    TcpTable table;
    Clock::time_point time = Clock::time_point::min();
  };
  struct Readings {
    std::mutex mutex;
    std::array<Reading, 2> by_family;
  };
  // Never destroyed, since a global's destructor may still disconnect.
  static auto* const readings = new Readings;

  const bool ipv4 = local.address().is_v4();
  const std::lock_guard lock(readings->mutex);
  Reading& reading = readings->by_family[ipv4 ? 0 : 1];
  if (reading.time < not_before) {
    reading = {{}, Clock::now()};
    std::ifstream listing(ipv4 ? "/proc/net/tcp" : "/proc/net/tcp6");
    reading.table.add(listing);
  }
  return reading.table.find(local, remote);
}

}  // namespace asio_rdma::detail
