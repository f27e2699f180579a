#pragma once

#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/polling.hpp>
#include <cstddef>
#include <span>
#include <string_view>

namespace bench {

namespace asio = boost::asio;

/// One end of a benchmark. Both ends must be given the same numbers.
struct Settings {
  bool is_server = false;
  asio_rdma::Endpoint server;
  asio_rdma::Polling polling;
  std::size_t size = 64;
  std::size_t count = 1000;
  std::size_t depth = 1;
  std::size_t connections = 100;
  std::size_t send_depth = 64;
  std::size_t receive_depth = 64;

  /// Repetitions before the clock starts.
  [[nodiscard]] std::size_t warm_up() const noexcept { return count / 10; }
};

/// Reads `--name value` pairs. Throws if one is wrong.
Settings parse_settings(std::span<const std::string_view> arguments);

}  // namespace bench
