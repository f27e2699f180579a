#pragma once

#include <asio_rdma/detail/internals.hpp>

namespace asio_rdma::detail {

/// Templates, so that this header needs none of the classes that it opens.
struct Internals {
  static auto& facts(auto& device) noexcept { return device.facts_; }
  static auto& domain(auto& protection_domain) noexcept { return protection_domain.domain_; }
  static auto& io(auto& object) noexcept { return object.io_; }
  static auto& state(auto& object) noexcept { return object.state_; }
  static auto& setup(auto& route_or_request) noexcept { return route_or_request.setup_; }
  static auto& has_context(auto& socket) noexcept { return socket.has_context_; }
  static auto& is_non_blocking(auto& socket) noexcept { return socket.is_non_blocking_; }
  static auto& socket_options(auto& socket) noexcept { return socket.socket_options_; }
  static auto& expiry_of_blocking_calls(auto& socket) noexcept {
    return socket.expiry_.of_blocking_calls;
  }
  static auto spin(const auto& polling) noexcept { return polling.spin_; }
  static auto& owner(auto& message) noexcept { return message.owner_; }
  static auto& data(auto& message) noexcept { return message.data_; }
  static auto& received(auto& call_or_reply) noexcept { return call_or_reply.received_; }
  static auto& path(auto& peer) noexcept { return peer.path_; }
  static auto& message(auto& datagram) noexcept { return datagram.message_; }
  static auto& origin(auto& datagram) noexcept { return datagram.origin_; }
  static auto& arrival(auto& message) noexcept { return message.arrival_; }
};

}  // namespace asio_rdma::detail
