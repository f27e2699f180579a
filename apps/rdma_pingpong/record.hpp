#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <cstddef>
#include <string>
#include <string_view>

// A queue pair's address as ibv_rc_pingpong sends it: "LLLL:QQQQQQ:PPPPPP:", the GID and a NUL,
// with every number in hexadecimal.

namespace programs {

inline constexpr std::size_t record_size = 52;

std::string to_record(const asio_rdma::QueuePairAddress& address);

/// Throws `std::invalid_argument`, whose text is safe to print.
asio_rdma::QueuePairAddress parse_record(std::string_view record);

/// `value` in lower-case hexadecimal, padded with zeros to `digits`.
std::string to_hexadecimal(std::uint32_t value, int digits);

}  // namespace programs
