#include "common/network_flags.hpp"

#include <algorithm>
#include <optional>

#include "common/escape.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

struct HostWord {
  std::string host;
  std::optional<std::uint16_t> port;
};

std::uint16_t parse_port(const std::string& text, Role role) {
  return static_cast<std::uint16_t>(
      parse_integer(text, role == Role::connects ? 1 : 0, UINT16_MAX));
}

bool is_size(const std::string& text) {
  try {
    parse_size(text);
    return true;
  } catch (const std::invalid_argument&) {
    return false;
  }
}

HostWord parse_host_word(const std::string& text, Role role) {
  if (role == Role::listens_like_nc && is_size(text)) return {"", parse_port(text, role)};
  HostWord word{text, {}};
  // The colons of an IPv6 address without brackets set no port apart.
  const std::size_t colon = text.rfind(':');
  if (colon != std::string::npos && (text.find(':') == colon || text[colon - 1] == ']')) {
    word = {text.substr(0, colon), parse_port(text.substr(colon + 1), role)};
  }
  if (word.host.starts_with('[') && word.host.ends_with(']')) {
    word.host = word.host.substr(1, word.host.size() - 2);
  }
  // A resolver would take perftest's `-s 4096` for the address 0.0.16.0.
  if ((word.host.empty() && !word.port) || is_size(word.host) || escape(text) != text ||
      word.host.find_first_of("[]") != std::string::npos) {
    throw std::invalid_argument("'" + escape(text) + "' is not a name or an address");
  }
  return word;
}

}  // namespace

asio_rdma::Polling parse_polling(const std::string& text) {
  const std::string mode = to_lower_case(text);
  if (mode == "events") return asio_rdma::Polling::events();
  if (mode == "adaptive") return asio_rdma::Polling::adaptive();
  if (mode == "busy") return asio_rdma::Polling::busy();
  throw std::invalid_argument("'" + escape(text) + "' is not one of events, adaptive, busy");
}

HostAndPort read_host_and_port(const Arguments& arguments, const std::string& host_flag,
                               Role role) {
  const HostWord word =
      arguments.has(host_flag) ? arguments.parse(host_flag, parse_host_word, role) : HostWord();
  const std::uint16_t port = arguments.parse("port", parse_port, role);
  if (word.port && arguments.has("port") && *word.port != port) {
    throw WrongCall("the port is given twice, as " + std::to_string(*word.port) + " and " +
                    std::to_string(port));
  }
  return {word.host.empty() ? arguments.fallback(host_flag) : word.host, word.port.value_or(port)};
}

}  // namespace programs
