#pragma once

#include <asio_rdma/endpoint.hpp>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "cm/address_monitor.hpp"
#include "engine/cm_events.hpp"
#include "engine/tracer.hpp"

namespace asio_rdma::detail {

/// The ids that listen for one endpoint: one, or one for each address family. They share a port.
/// An id on one address is replaced when that address moves, as in a bond's fail-over.
class ListeningIds {
 public:
  /// Makes an id, binds it and listens.
  using Listen = std::function<std::unique_ptr<verbs::CmId>(const Endpoint&)>;

  /// `sink` gets their events. Throws a `Failure` that says why it cannot listen.
  ListeningIds(IoObject& owner, CmEventSink& sink, Tracer& tracer, const Endpoint& local,
               bool is_v6_only, Listen listen);
  ListeningIds(const ListeningIds&) = delete;
  ListeningIds& operator=(const ListeningIds&) = delete;
  ~ListeningIds();

  /// The address as the program gave it, with the real port.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }
  [[nodiscard]] const verbs::CmId& first() const noexcept { return *ids_.front(); }

  /// For ADDR_CHANGE.
  void note_address_change();
  /// An iWARP listener still hears requests for an address that has moved, but cannot accept them.
  [[nodiscard]] bool is_left_behind_by(const verbs::CmId& request) const noexcept {
    return monitor_ && request.device() != place_.device;
  }

  /// Whether nobody can reach the ids, and the program has not been told yet. The owner's visit is
  /// requested when that begins. It passes by itself once its cause has.
  [[nodiscard]] bool has_interruption() const noexcept { return interruption_.has_value(); }
  std::optional<Failure> take_interruption() noexcept { return std::exchange(interruption_, {}); }

 private:
  using Ids = std::vector<std::unique_ptr<verbs::CmId>>;

  void listen();
  void follow(const Place& place);
  void replace_ids(Ids ids);

  IoObject& owner_;
  CmEventSink& sink_;
  Tracer& tracer_;
  Listen listen_;
  Endpoint local_;
  bool is_v6_only_;
  Ids ids_;
  /// These two are only for an address that is no wildcard.
  std::optional<AddressMonitor> monitor_;
  Place place_;
  std::optional<Failure> interruption_;
};

/// Keeps an id that will be bound to `::` from claiming the IPv4 port too.
void keep_to_one_family(verbs::CmId& id, const Endpoint& local, Tracer& tracer);

/// Whether a listener at `local` serves `request`: on loopback, only this machine's. Throws a
/// `Failure` if that cannot be found out.
bool admits(const Endpoint& local, const verbs::CmId& request);

/// For a listener at `local`, before it takes the lock.
void prepare_devices_for(const Endpoint& local);

}  // namespace asio_rdma::detail
