#include "cm/listening_ids.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "cm/server_addresses.hpp"
#include "device/addresses.hpp"
#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

// The port that rdma_cm picks may be taken in the other family, or on iWARP in TCP.
constexpr int attempts_at_any_port = 8;

bool is_on_every_device(const asio::ip::address& address) noexcept {
  return address.is_unspecified() || address.is_loopback();
}

bool is_rdma_address(const asio::ip::address& address) {
  const std::vector<RdmaAddress> usable = rdma_addresses();
  return std::any_of(usable.begin(), usable.end(),
                     [&](const RdmaAddress& entry) { return entry.address == address; });
}

// rdma_cm reports most clashes of ports as EADDRNOTAVAIL, like an address that is not ours.
Failure explain_bind(const Failure& failure, const Endpoint& endpoint) {
  const std::string figures = "cannot listen on " + to_string(endpoint);
  const int number = failure.system_number();
  if (failure.code() == asio::error::access_denied) {
    return {asio::error::access_denied, figures + "; ports below 1024 need privilege"};
  }
  if (number != EADDRINUSE && number != EADDRNOTAVAIL && number != ENODEV) {
    return {failure.code(), figures + " (" + failure.figures() + ")", number};
  }
  const asio::ip::address& address = endpoint.address();
  if (number == ENODEV || !(is_on_every_device(address) || is_rdma_address(address))) {
    return not_rdma(figures);
  }
  // rdma_cm has the port free, so it was an iWARP driver that could not get it.
  if (number == EADDRINUSE && is_vacant(endpoint)) {
    return {asio::error::address_in_use,
            figures +
                "; a TCP socket has that port, and iWARP shares TCP's ports: choose another, or "
                "see 'ss -tanp' for who has it"};
  }
  return {asio::error::address_in_use,
          figures + "; choose another port, or see 'rdma resource show cm_id' for who has it"};
}

std::vector<asio::ip::address> addresses_to_bind(const asio::ip::address& address,
                                                 bool is_v6_only) {
  const asio::ip::address any_v4 = asio::ip::address_v4::any();
  const asio::ip::address any_v6 = asio::ip::address_v6::any();
  // Loopback has no RDMA device. A local client comes through one of the machine's own addresses.
  if (address.is_loopback() && address.is_v4()) return {any_v4, any_v6};
  if (is_v6_only && is_on_every_device(address)) return {any_v6};
  // One id would do on RoCE. On iWARP it would hear IPv4 clients, and reject them.
  if (address.is_loopback() || address == any_v6) return {any_v6, any_v4};
  return {address};
}

std::vector<std::unique_ptr<verbs::CmId>> listen_at(const Endpoint& endpoint, bool is_v6_only,
                                                    const ListeningIds::Listen& listen) {
  for (int attempt = 1;; ++attempt) {
    std::vector<std::unique_ptr<verbs::CmId>> ids;
    try {
      std::uint16_t port = endpoint.port();
      for (const asio::ip::address& address : addresses_to_bind(endpoint.address(), is_v6_only)) {
        ids.push_back(listen({address, port}));
        port = to_endpoint(ids.back()->local_address()).port();
      }
      return ids;
    } catch (const Failure& failure) {
      if (!ids.empty() && failure.system_number() == EAFNOSUPPORT) return ids;
      ids.clear();
      const Failure explained = explain_bind(failure, endpoint);
      const bool try_another =
          endpoint.port() == 0 && explained.code() == asio::error::address_in_use;
      if (!try_another || attempt == attempts_at_any_port) throw Failure(explained);
    }
  }
}

}  // namespace

ListeningIds::ListeningIds(IoObject& owner, CmEventSink& sink, Tracer& tracer,
                           const Endpoint& local, bool is_v6_only, Listen listen)
    : owner_(owner),
      sink_(sink),
      tracer_(tracer),
      listen_(std::move(listen)),
      local_(unmapped(local.address()), local.port()),
      is_v6_only_(is_v6_only) {
  require_scope(local_.address());
  if (!is_on_every_device(local_.address())) {
    monitor_.emplace(owner_.engine(), local_.address(),
                     std::bind_front(&ListeningIds::follow, this),
                     [this](const std::optional<Failure>& failure) {
                       interruption_ = failure;
                       owner_.request_visit();
                     });
  }
  this->listen();
  local_.port(to_endpoint(first().local_address()).port());
}

ListeningIds::~ListeningIds() { replace_ids({}); }

void ListeningIds::listen() {
  Ids ids = listen_at(local_, is_v6_only_, listen_);
  const Place place = monitor_ ? Place::of(*ids.front()) : Place();
  replace_ids(std::move(ids));
  place_ = place;
}

void ListeningIds::note_address_change() {
  if (monitor_) monitor_->note_change();
}

// The old id must free the port first. An unbound one stands in, in case the new one fails.
void ListeningIds::follow(const Place& place) {
  if (place == place_) return;
  Ids unbound;
  unbound.push_back(std::make_unique<verbs::CmId>(owner_.engine().cm_events().channel()));
  replace_ids(std::move(unbound));
  place_ = {};
  listen();
}

void ListeningIds::replace_ids(Ids ids) {
  CmEvents& events = owner_.engine().cm_events();
  for (auto& id : std::exchange(ids_, std::move(ids))) {
    events.unsubscribe(*id);
    const verbs::Observing scope = tracer_.observe();
    id.reset();
  }
  for (const auto& id : ids_) events.subscribe(*id, sink_);
}

void keep_to_one_family(verbs::CmId& id, const Endpoint& local, Tracer& tracer) {
  if (local.address() != asio::ip::address_v6::any()) return;
  tracer.call(
      "rdma_set_option", [&] { id.set_one_family_only(); },
      [] { return std::string("IPv6 only"); });
}

bool admits(const Endpoint& local, const verbs::CmId& request) {
  if (!local.address().is_loopback()) return true;
  if (!is_own_address(to_endpoint(request.remote_address()).address())) return false;
  // That address is only the client's word, except on iWARP. The data will follow the path.
  const ibv_sa_path_rec* const path = request.path();
  if (path == nullptr) return true;
  const Gid client = std::to_array(path->dgid.raw);
  return (client == std::to_array(path->sgid.raw) && path->dlid == path->slid) ||
         is_own_port(client, boost::endian::big_to_native(std::uint16_t{path->dlid}));
}

void prepare_devices_for(const Endpoint& local) {
  if (is_on_every_device(unmapped(local.address()))) verbs::DeviceContext::open_ahead();
}

}  // namespace asio_rdma::detail
