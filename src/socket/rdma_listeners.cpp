#include "socket/rdma_listeners.hpp"

#include <algorithm>

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::chrono::seconds time_between_surveys{2};

bool stands_for(const asio::ip::address& local, const asio::ip::address& own) {
  return local.is_unspecified() ? local.is_v6() || own.is_v4() : local == own;
}

}  // namespace

RdmaListeners::Survey RdmaListeners::survey(const asio::ip::address& local, bool is_v6_only) {
  Survey found;
  found.failure = failure_of([&] {
    found.channel = std::make_shared<verbs::EventChannel>();
    for (const RdmaAddress& own : rdma_addresses()) {
      if (!stands_for(local, own.address) || (is_v6_only && own.address.is_v4())) continue;
      const bool uses_tcp_ports =
          verbs::DeviceContext::open(own.device)->behaviour().uses_tcp_ports;
      found.sites.push_back({own.address, own.device, uses_tcp_ports});
    }
  });
  return found;
}

RdmaListeners::RdmaListeners(IoObject& owner, const Endpoint& local, Listening& listening,
                             std::uint16_t iwarp_port, const Survey& first)
    : owner_(owner),
      local_(local),
      listening_(listening),
      iwarp_port_(iwarp_port),
      survey_is_due_([this] { owner_.request_visit(); }) {
  if (const auto clash = follow(first)) throw Failure(*clash);
}

std::optional<Failure> RdmaListeners::follow(const Survey& found) {
  next_survey_ = Clock::now() + time_between_surveys;
  last_failure_ = found.failure;
  if (last_failure_) return std::nullopt;
  entries_.remove_if([&](const Entry& entry) {
    return std::count(found.sites.begin(), found.sites.end(), entry.site) == 0;
  });

  std::optional<Failure> clash;
  for (const Site& site : found.sites) {
    const auto is_there = [&](const Entry& entry) { return entry.site == site; };
    if (std::any_of(entries_.begin(), entries_.end(), is_there)) continue;
    const auto failure = failure_of([&] {
      owner_.engine().cm_events().offer(found.channel);
      listen_at(site);
    });
    if (failure) last_failure_ = failure;
    if (failure && failure->code() == asio::error::address_in_use) clash = failure;
  }
  return clash;
}

void RdmaListeners::listen_at(const Site& site) {
  const Endpoint local(site.address, site.uses_tcp_ports ? iwarp_port_ : local_.port());
  if (local.port() == 0) {
    throw Failure(error::iwarp_needs_port, site.address.to_string() + " is on " + site.device);
  }
  entries_.emplace_back(site, owner_, local, listening_);
}

void RdmaListeners::advance(const Demand& demand) {
  entries_.remove_if([this](const Entry& entry) {
    if (entry.listener.failure()) last_failure_ = entry.listener.failure();
    return entry.listener.failure().has_value();
  });
  for (Entry& entry : entries_) entry.listener.advance(demand);

  if (demand.accepts == 0) return survey_is_due_.clear();
  if (survey_.is_pending() || survey_is_due_.is_set()) return;
  if (next_survey_ <= Clock::now()) {
    next_survey_ = Clock::now() + time_between_surveys;
    if (!failure_of([this] { start_survey(); })) return;
  }
  owner_.engine().deadlines().set(survey_is_due_, next_survey_);
}

void RdmaListeners::start_survey() {
  const auto found = std::make_shared<Survey>();
  survey_.start(
      owner_.engine(), BlockingPool::this_machine,
      [found, local = local_.address(), is_v6_only = listening_.is_v6_only] {
        *found = survey(local, is_v6_only);
      },
      [this, found](const std::optional<Failure>& /*failure*/) {
        failure_of([&] { follow(*found); });
        owner_.request_visit();
      });
}

bool RdmaListeners::has_client() {
  return std::ranges::any_of(entries_, [](Entry& entry) { return entry.listener.has_client(); });
}

// The listeners take turns, so the one that has a client moves to the front, and then to the back.
std::shared_ptr<Engine> RdmaListeners::engine_of_next(const std::shared_ptr<Engine>& wanted) {
  for (auto entry = entries_.begin(); entry != entries_.end(); ++entry) {
    if (auto engine = entry->listener.engine_of_next(wanted)) {
      entries_.splice(entries_.begin(), entries_, entry);
      return engine;
    }
  }
  return nullptr;
}

std::optional<SetupResult> RdmaListeners::take_client(const std::shared_ptr<Engine>& wanted) {
  entries_.splice(entries_.end(), entries_, entries_.begin());
  return entries_.back().listener.take_client(wanted);
}

std::optional<Failure> RdmaListeners::obstacle() const {
  if (!entries_.empty()) return std::nullopt;
  if (last_failure_) return last_failure_;
  return Failure(error::address_not_rdma, "cannot listen for RDMA on " + to_string(local_));
}

}  // namespace asio_rdma::detail
