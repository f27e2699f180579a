#pragma once

#include <asio_rdma/polling.hpp>
#include <cstdint>
#include <string>

#include "common/command_line.hpp"

// The flags that the programs which use the network have in common.

namespace programs {

inline Flag port_flag(const std::string& help) { return {"port", 'p', "PORT", "7471", help}; }

inline Flag device_flag(const std::string& help) { return {"device", 'd', "DEVICE", "", help}; }

inline Alias device_alias() { return {"ib_dev", 0, "device"}; }

inline Flag poll_flag() {
  return {"poll", 0, "MODE", "events",
          "wait for completions by events, adaptive (spin briefly) or busy (spin)"};
}

asio_rdma::Polling parse_polling(const std::string& text);

struct HostAndPort {
  std::string host;  ///< Empty if the call names none, and the flag has no fallback.
  std::uint16_t port = 0;
};

/// An end that listens may give port 0, and one like nc a port in place of the host.
enum class Role { connects, listens, listens_like_nc };

/// Reads `--port` and `host_flag`, which takes `HOST`, `HOST:PORT`, `[IPV6]:PORT` or `:PORT`.
/// Throws `WrongCall`.
HostAndPort read_host_and_port(const Arguments& arguments, const std::string& host_flag, Role role);

}  // namespace programs
