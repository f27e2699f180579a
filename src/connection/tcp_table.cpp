#include "connection/tcp_table.hpp"

#include <array>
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

bool starts_with_zero_count(const std::string& field) { return field.starts_with("00000000"); }

}  // namespace

void TcpTable::add(std::istream& listing) {
  constexpr std::string_view established = "01";
  std::string number, local, remote, state, queues, timer, retransmissions;
  while (listing.ignore(std::numeric_limits<std::streamsize>::max(), '\n') >> number >> local >>
         remote >> state >> queues >> timer >> retransmissions) {
    if (state != established) continue;
    const bool unacknowledged = !starts_with_zero_count(queues);
    sockets_[local + remote] = {unacknowledged,
                                unacknowledged && !starts_with_zero_count(retransmissions)};
  }
}

std::optional<TcpState> TcpTable::find(const Endpoint& local, const Endpoint& remote) const {
  const auto found = sockets_.find(as_listed(local) + as_listed(remote));
  return found == sockets_.end() ? std::nullopt : std::optional(found->second);
}

std::optional<TcpState> tcp_state(const Endpoint& local, const Endpoint& remote,
                                  Clock::time_point not_before) {
  struct Reading {
    TcpTable table;
    Clock::time_point time = Clock::time_point::min();
  };
  static std::mutex mutex;
  static std::array<Reading, 2> readings;

  const bool ipv4 = local.address().is_v4();
  const std::lock_guard lock(mutex);
  Reading& reading = readings[ipv4 ? 0 : 1];
  if (reading.time < not_before) {
    reading = {{}, Clock::now()};
    std::ifstream listing(ipv4 ? "/proc/net/tcp" : "/proc/net/tcp6");
    reading.table.add(listing);
  }
  return reading.table.find(local, remote);
}

}  // namespace asio_rdma::detail
