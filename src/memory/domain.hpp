#pragma once

#include <array>
#include <asio_rdma/device.hpp>
#include <atomic>
#include <memory>
#include <mutex>

#include "memory/region_index.hpp"
#include "verbs/protection_domain.hpp"

namespace asio_rdma::detail {

/// A protection domain that knows its regions. It is shared between contexts, so it has a lock.
class Domain : public verbs::ProtectionDomain {
 public:
  static std::shared_ptr<Domain> default_of(const verbs::DeviceContext::Pointer& context);

  explicit Domain(const verbs::DeviceContext::Pointer& context);

  [[nodiscard]] const Device& description() const noexcept { return description_; }
  [[nodiscard]] bool is_default() const noexcept { return is_default_; }

  RegionIndex::Entry add(const RegisteredRange& range);
  void remove(RegionIndex::Entry entry) noexcept;

 private:
  friend class RegionFinder;

  Device description_;
  bool is_default_ = false;
  std::mutex mutex_;
  RegionIndex index_;
  std::atomic<std::uint64_t> changes_{0};
};

/// One connection's view of a domain's regions. It remembers the regions that it has found, and the
/// gaps between them, so it takes the domain's lock only after a registration or for a new place.
class RegionFinder {
 public:
  /// The result is valid until the next call.
  const RegisteredRange* find(Domain& domain, const void* data, std::size_t length,
                              unsigned needed_access) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    if (domain.changes_.load(std::memory_order_acquire) != changes_seen_ ||
        !latest_.covers(address, length, needed_access)) {
      search(domain, address, length, needed_access);
    }
    return latest_.access != RegisteredRange::gap ? &latest_ : nullptr;
  }

 private:
  void search(Domain& domain, std::uintptr_t address, std::size_t length, unsigned needed_access);

  RegisteredRange latest_;
  std::uint64_t changes_seen_ = 0;
  /// A ring, in which the oldest gives way.
  std::array<RegisteredRange, 8> known_{};
  std::size_t next_known_ = 0;
};

ProtectionDomain to_public(std::shared_ptr<Domain> domain) noexcept;

/// Throws if `domain` is empty.
const std::shared_ptr<Domain>& from_public(const ProtectionDomain& domain);

}  // namespace asio_rdma::detail
