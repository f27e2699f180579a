#pragma once

#include <asio_rdma/endpoint.hpp>
#include <memory>
#include <vector>

#include "engine/tracer.hpp"
#include "verbs/cm_id.hpp"

namespace asio_rdma::detail {

/// One id, or one for each address family. They share a port.
using ListeningIds = std::vector<std::unique_ptr<verbs::CmId>>;

struct ListenSettings {
  rdma_port_space port_space = RDMA_PS_TCP;
  int backlog = 0;
  std::uint8_t type_of_service = 0;
};

/// Binds and listens, or throws a `Failure` that says why it cannot.
ListeningIds listen_at(const Endpoint& endpoint, const ListenSettings& settings,
                       const std::shared_ptr<verbs::EventChannel>& channel, Tracer& tracer);

/// Whether a listener at `local` serves `client`: on loopback, only this machine.
bool admits(const Endpoint& local, const Endpoint& client) noexcept;

}  // namespace asio_rdma::detail
