#include "settings.hpp"

#include <charconv>
#include <cstdint>
#include <map>
#include <stdexcept>
#include <string>

namespace bench {
namespace {

template <class Number>
Number parse_number(std::string_view text) {
  Number number{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || end != text.end()) {
    throw std::invalid_argument("not a usable number: " + std::string(text));
  }
  return number;
}

asio_rdma::Polling parse_polling(std::string_view text) {
  if (text == "events") return asio_rdma::Polling::events();
  if (text == "adaptive") return asio_rdma::Polling::adaptive();
  if (text == "busy") return asio_rdma::Polling::busy();
  throw std::invalid_argument("no such polling mode: " + std::string(text));
}

}  // namespace

Settings parse_settings(std::span<const std::string_view> arguments) {
  Settings settings;
  const std::map<std::string_view, std::size_t*> numbers{
      {"--size", &settings.size},
      {"--count", &settings.count},
      {"--depth", &settings.depth},
      {"--connections", &settings.connections},
      {"--send-depth", &settings.send_depth},
      {"--receive-depth", &settings.receive_depth},
  };
  std::string_view address;
  std::uint16_t port = 7471;

  for (; !arguments.empty(); arguments = arguments.subspan(2)) {
    const std::string name(arguments[0]);
    if (arguments.size() == 1) throw std::invalid_argument(name + " needs a value");
    const std::string_view value = arguments[1];
    if (name == "--listen" || name == "--connect") {
      settings.is_server = name == "--listen";
      address = value;
    } else if (name == "--port") {
      port = parse_number<std::uint16_t>(value);
    } else if (name == "--poll") {
      settings.polling = parse_polling(value);
    } else if (numbers.contains(name)) {
      *numbers.at(name) = parse_number<std::uint32_t>(value);
    } else {
      throw std::invalid_argument("no such option: " + name);
    }
  }

  if (address.empty()) throw std::invalid_argument("give --listen or --connect");
  if (settings.size == 0 || settings.count == 0 || settings.depth == 0 ||
      settings.connections == 0) {
    throw std::invalid_argument("--size, --count, --depth and --connections must be at least 1");
  }
  settings.server = {asio::ip::make_address(address), port};
  return settings;
}

}  // namespace bench
