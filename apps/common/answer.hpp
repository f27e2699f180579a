#pragma once

#include <asio_rdma/remote_buffer.hpp>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

// The server's two answers to a `Request`.

namespace programs {

/// What the server accepts with.
struct Grant {
  std::uint32_t depth = 0;              ///< The most operations that the client may have in flight.
  asio_rdma::RemoteBuffer memory;       ///< For writes, reads and atomics.
  std::uint16_t datagram_port = 0;      ///< Of the socket that echoes this client's datagrams.
  std::uint16_t max_datagram_size = 0;  ///< That socket's MTU.

  friend bool operator==(const Grant&, const Grant&) = default;
};

std::string encode(const Grant& grant);

/// Throws `HandshakeError`. Ignores trailing bytes.
Grant decode_grant(std::string_view data);

/// What the server rejects with. A reason that is too long for a rejection is cut.
std::string encode_refusal(std::string_view reason);

/// The reason, not yet escaped, if `data` is a refusal. Its layout is the same in every version.
std::optional<std::string> decode_refusal(std::string_view data);

}  // namespace programs
