#include "datagram/address_handles.hpp"

#include "verbs/address_handle.hpp"

namespace asio_rdma::detail {
namespace {

// Anyone can send from any address, so what is remembered of senders must be bounded.
constexpr std::size_t most_address_handles = 1024;
// As long as the kernel trusts a neighbour's link address.
constexpr std::chrono::seconds address_handle_lifetime{30};

ibv_ah_attr path_to(const PeerPath& peer, const verbs::DeviceContext& device, std::uint8_t port) {
  if (const auto* resolved = std::get_if<ibv_ah_attr>(&peer.route)) return *resolved;
  const auto& [origin, routing_header] = std::get<PeerPath::Received>(peer.route);
  ibv_wc completion{};
  completion.slid = origin.lid;
  completion.sl = origin.service_level;
  completion.dlid_path_bits = origin.path_bits;
  completion.wc_flags = origin.has_routing_header ? IBV_WC_GRH : 0;
  return verbs::path_back(device, port, completion, routing_header);
}

}  // namespace

AddressHandles::AddressHandles(Engine& engine, std::shared_ptr<Domain> domain, std::uint8_t port,
                               Ready ready)
    : engine_(engine), domain_(std::move(domain)), port_(port), ready_(std::move(ready)) {}

bool AddressHandles::provide(DatagramTransfer& send, const PeerPath& peer) {
  auto entry = entries_.find({peer.gid, peer.lid});
  if (entry == entries_.end()) entry = add(peer);
  send.address_handle = entry->second.handle;
  if (send.address_handle) return true;
  places_.emplace(&send, entry);
  entry->second.waiting.push(send);
  return false;
}

AddressHandles::Entries::iterator AddressHandles::add(const PeerPath& peer) {
  if (entries_.size() == most_address_handles) forget_all();
  if (entries_.size() == most_address_handles) {
    throw Failure(asio::error::no_buffer_space,
                  "sends to " + std::to_string(entries_.size()) + " peers wait for a link address");
  }
  const auto entry = entries_.try_emplace({peer.gid, peer.lid}).first;
  const auto failure = failure_of([&] {
    const auto made = std::make_shared<std::shared_ptr<ibv_ah>>();
    entry->second.call.start(
        engine_, "neighbours of " + domain_->description().name(),
        [made, peer, domain = domain_, port = port_] {
          *made = verbs::make_address_handle(domain, path_to(peer, *domain->device(), port));
        },
        [this, entry, made](const std::optional<Failure>& thrown) {
          entry->second.handle = std::move(*made);
          finish(entry, thrown);
        });
  });
  if (!failure) return entry;
  entries_.erase(entry);
  throw Failure(*failure);
}

void AddressHandles::finish(Entries::iterator entry, const std::optional<Failure>& failure) {
  while (!entry->second.waiting.empty()) {
    DatagramTransfer& send = entry->second.waiting.pop();
    places_.erase(&send);
    send.address_handle = entry->second.handle;
    ready_(send, failure);
  }
  if (failure) entries_.erase(entry);
  if (!expiry_.is_set()) engine_.deadlines().set(expiry_, Clock::now() + address_handle_lifetime);
}

void AddressHandles::forget(const PeerPath& peer) {
  const auto entry = entries_.find({peer.gid, peer.lid});
  if (entry != entries_.end() && entry->second.handle) entries_.erase(entry);
}

void AddressHandles::forget_all() noexcept {
  std::erase_if(entries_, [](const auto& entry) { return entry.second.handle != nullptr; });
}

DatagramTransfer* AddressHandles::withdraw_any() noexcept {
  if (places_.empty()) return nullptr;
  DatagramTransfer& send = places_.begin()->second->second.waiting.front();
  withdraw(send);
  return &send;
}

bool AddressHandles::withdraw(Operation& send) noexcept {
  const auto place = places_.extract(&send);
  if (!place) return false;
  place.mapped()->second.waiting.remove(send);
  if (place.mapped()->second.waiting.empty()) entries_.erase(place.mapped());
  return true;
}

}  // namespace asio_rdma::detail
