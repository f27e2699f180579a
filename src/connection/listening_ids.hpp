#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/endpoint.hpp>
#include <memory>
#include <vector>

#include "engine/tracer.hpp"
#include "verbs/cm_id.hpp"

namespace asio_rdma::detail {

/// One id, or one for each address family. They share a port.
using ListeningIds = std::vector<std::unique_ptr<verbs::CmId>>;

/// Binds and listens, or throws a `Failure` that says why it cannot.
ListeningIds listen_at(const Endpoint& endpoint, const Tuning& tuning,
                       const std::shared_ptr<verbs::EventChannel>& channel, Tracer& tracer);

}  // namespace asio_rdma::detail
