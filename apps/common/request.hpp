#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace programs {

/// The numbers are those of the handshake.
enum class Operation : std::uint8_t { send = 1, write, read, fetch_add, compare_swap, connect };

std::string to_string(Operation operation);

/// Takes a name in any letter case, or throws `std::invalid_argument`.
Operation parse_operation(std::string_view name);

inline bool is_atomic(Operation operation) {
  return operation == Operation::fetch_add || operation == Operation::compare_swap;
}

/// The largest size of one operation. Atomics and `connect` have no other.
std::uint64_t max_size(Operation operation);

/// The test that a client asks for, on one connection.
struct Request {
  /// The server's memory for reads is this much longer than one, so that each can start elsewhere.
  static constexpr std::uint64_t read_slack = 4096;
  /// What both ends ask of their devices as `read_depth`.
  static constexpr std::size_t read_depth = 128;

  Operation operation = Operation::send;
  bool verify = false;
  bool more_follow = false;  ///< The client may make another connection after this one.
  std::uint32_t depth = 1;
  std::uint64_t size = 0;
  std::uint64_t seed = 0;  ///< Where this connection's `Pattern` starts.
  bool datagrams = false;  ///< The sends go as datagrams, beside the connection.

  [[nodiscard]] bool connection_echoes() const {
    return operation == Operation::send && !datagrams;
  }

  /// Operations in flight need bytes of their own only if those are checked.
  [[nodiscard]] std::uint64_t slots() const { return verify ? depth : 1; }

  /// Nothing holds a datagram back, so each end has receives to spare: for those that are sent in
  /// place of overdue ones, and for duplicates.
  [[nodiscard]] std::uint64_t datagram_receives() const { return 2 * std::uint64_t{depth} + 32; }

  friend bool operator==(const Request&, const Request&) = default;
};

/// Throws `HandshakeError` if `size` is above `mtu`.
void require_datagram_fits(std::uint64_t size, std::uint64_t mtu);

std::string encode(const Request& request);

/// Throws `HandshakeError` unless every field is in range. Ignores trailing bytes.
Request decode_request(std::string_view data);

}  // namespace programs
