#pragma once

#include <asio_rdma/endpoint.hpp>
#include <concepts>
#include <iterator>
#include <string>
#include <string_view>
#include <vector>

namespace asio_rdma::detail {

template <class T>
concept EndpointSequence = requires(const T& sequence) {
  { *std::begin(sequence) } -> std::convertible_to<Endpoint>;
  std::end(sequence);
};

/// Whom to connect to, and from where.
struct Destination {
  explicit Destination(const Endpoint& server) : endpoints{server} {}
  template <EndpointSequence Endpoints>
  explicit Destination(const Endpoints& sequence) {
    for (const auto& each : sequence) endpoints.push_back(each);
  }
  Destination(std::string_view host_name, std::string_view service_name)
      : host(host_name), service(service_name) {}

  /// If there are none, `host` and `service` are looked up.
  std::vector<Endpoint> endpoints;
  std::string host;
  std::string service;
  /// Unspecified lets the routing table choose, and port 0 the kernel.
  asio::ip::address source;
  std::uint16_t source_port = 0;
};

}  // namespace asio_rdma::detail
