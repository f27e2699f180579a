#pragma once

#include <asio_rdma/endpoint.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "engine/cm_events.hpp"
#include "engine/tracer.hpp"

namespace asio_rdma::detail {

/// The ids that listen for one endpoint: one, or one for each address family. They share a port.
class ListeningIds {
 public:
  /// Makes an id, binds it and listens.
  using Listen = std::function<std::unique_ptr<verbs::CmId>(const Endpoint&)>;

  /// `sink` gets their events. Throws a `Failure` that says why it cannot listen.
  ListeningIds(Engine& engine, CmEventSink& sink, Tracer& tracer, const Endpoint& local,
               const Listen& listen);
  ListeningIds(const ListeningIds&) = delete;
  ListeningIds& operator=(const ListeningIds&) = delete;
  ~ListeningIds();

  /// The address as the program gave it, with the real port.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }
  [[nodiscard]] const verbs::CmId& first() const noexcept { return *ids_.front(); }

 private:
  Engine& engine_;
  Tracer& tracer_;
  Endpoint local_;
  std::vector<std::unique_ptr<verbs::CmId>> ids_;
};

/// Keeps an id that will be bound to `::` from claiming the IPv4 port too.
void keep_to_one_family(verbs::CmId& id, const Endpoint& local, Tracer& tracer);

/// Whether a listener at `local` serves `client`: on loopback, only this machine.
bool admits(const Endpoint& local, const Endpoint& client) noexcept;

}  // namespace asio_rdma::detail
