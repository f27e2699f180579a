#pragma once

#include <asio_rdma/polling.hpp>
#include <cstdint>
#include <stdexcept>
#include <string>

#include "common/command_line.hpp"
#include "common/escape.hpp"
#include "common/numbers.hpp"

// The flags that the programs which use rdma_cm have in common.

namespace programs {

inline Flag port_flag(const std::string& help) { return {"port", 'p', "PORT", "7471", help}; }

inline Flag device_flag(const std::string& help) { return {"device", 'd', "DEVICE", "", help}; }

inline Alias device_alias() { return {"ib_dev", 0, "device"}; }

inline Flag poll_flag() {
  return {"poll", 0, "MODE", "events",
          "wait for completions by events, adaptive (spin briefly) or busy (spin)"};
}

inline asio_rdma::Polling parse_polling(const std::string& text) {
  const std::string mode = to_lower_case(text);
  if (mode == "events") return asio_rdma::Polling::events();
  if (mode == "adaptive") return asio_rdma::Polling::adaptive();
  if (mode == "busy") return asio_rdma::Polling::busy();
  throw std::invalid_argument("'" + escape(text) + "' is not one of events, adaptive, busy");
}

inline std::uint16_t parse_port(const std::string& text, std::uint16_t least) {
  return static_cast<std::uint16_t>(parse_integer(text, least, UINT16_MAX));
}

/// Catches perftest's `-s 4096`, which a resolver would take for the address 0.0.16.0.
inline std::string parse_host(const std::string& text) {
  try {
    parse_size(text);
  } catch (const std::invalid_argument&) {
    if (!text.empty() && escape(text) == text) return text;
    throw std::invalid_argument("'" + escape(text) + "' is not a name or an address");
  }
  throw std::invalid_argument("'" + text + "' is not an address; the size is -S, on rdma_client");
}

}  // namespace programs
