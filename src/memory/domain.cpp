#include "memory/domain.hpp"

#include <algorithm>
#include <map>

#include "device/device_facts.hpp"
#include "internals.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma {
namespace detail {

std::shared_ptr<Domain> Domain::default_of(const verbs::DeviceContext::Pointer& context) {
  struct Defaults {
    std::mutex mutex;
    /// Weak, so that an unused device can be removed.
    std::map<const verbs::DeviceContext*, std::weak_ptr<Domain>> domains;
  };
  // Never destroyed, since a global's destructor or another thread may connect during exit().
  static auto* const instance = new Defaults;
  auto& [mutex, defaults] = *instance;

  const std::lock_guard lock(mutex);
  std::erase_if(defaults, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<Domain>& entry = defaults[context.get()];
  std::shared_ptr<Domain> domain = entry.lock();
  if (!domain) {
    entry = domain = std::make_shared<Domain>(context);
    domain->is_default_ = true;
  }
  return domain;
}

Domain::Domain(const verbs::DeviceContext::Pointer& context)
    : verbs::ProtectionDomain(context), description_(describe(*context)) {}

RegionIndex::Entry Domain::add(const RegisteredRange& range) {
  const std::lock_guard lock(mutex_);
  ++changes_;
  return index_.add(range);
}

void Domain::remove(RegionIndex::Entry entry) noexcept {
  const std::lock_guard lock(mutex_);
  index_.remove(entry);
  ++changes_;
}

[[gnu::noinline]] void RegionFinder::search(Domain& domain, std::uintptr_t address,
                                            std::size_t length, unsigned needed_access) {
  if (domain.changes_ == changes_seen_) {
    for (const RegisteredRange& range : known_) {
      if (range.covers(address, length, needed_access)) return static_cast<void>(latest_ = range);
    }
  }
  const std::lock_guard lock(domain.mutex_);
  if (std::exchange(changes_seen_, domain.changes_) != domain.changes_) known_ = {};
  const RegisteredRange* found = domain.index_.find(address, length, needed_access);
  latest_ = found != nullptr ? *found : domain.index_.gap_around(address);
  // Bytes that are registered in part, or for another use, give no answer worth keeping.
  if (!latest_.covers(address, length, needed_access)) {
    latest_ = {.access = RegisteredRange::gap};
  } else {
    known_[next_known_++ % known_.size()] = latest_;
  }
}

ProtectionDomain to_public(std::shared_ptr<Domain> domain) noexcept {
  ProtectionDomain handle;
  Internals::domain(handle) = std::move(domain);
  return handle;
}

const std::shared_ptr<Domain>& from_public(const ProtectionDomain& domain) {
  if (!domain) throw verbs::Failure(asio::error::bad_descriptor, "the ProtectionDomain is empty");
  return Internals::domain(domain);
}

}  // namespace detail

ProtectionDomain Device::default_domain() const {
  return detail::to_public(detail::Domain::default_of(detail::open(*this)));
}

ProtectionDomain Device::default_domain(error_code& error) const {
  return verbs::capture(error, [&] { return default_domain(); });
}

ProtectionDomain::ProtectionDomain(const Device& device)
    : domain_(std::make_shared<detail::Domain>(detail::open(device))) {}

ProtectionDomain::ProtectionDomain(const Device& device, error_code& error)
    : ProtectionDomain(verbs::capture(error, [&] { return ProtectionDomain(device); })) {}

Device ProtectionDomain::device() const { return domain_ ? domain_->description() : Device(); }

ibv_pd* ProtectionDomain::native_handle() const noexcept {
  return domain_ ? domain_->get() : nullptr;
}

}  // namespace asio_rdma
