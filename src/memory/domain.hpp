#pragma once

#include <array>
#include <asio_rdma/device.hpp>
#include <atomic>
#include <memory>
#include <mutex>
#include <tuple>

#include "memory/region_index.hpp"
#include "verbs/protection_domain.hpp"

namespace asio_rdma::detail {

/// A protection domain that knows its regions. It is shared between contexts, so it has a lock.
class Domain : public verbs::ProtectionDomain {
 public:
  static std::shared_ptr<Domain> default_of(const verbs::DeviceContext::Pointer& context);

  explicit Domain(const verbs::DeviceContext::Pointer& context);

  [[nodiscard]] const Device& description() const noexcept { return description_; }

  RegionIndex::Entry add(const RegisteredRange& range);
  void remove(RegionIndex::Entry entry) noexcept;

 private:
  friend class RegionFinder;

  Device description_;
  std::mutex mutex_;
  RegionIndex index_;
  std::atomic<std::uint64_t> removals_{0};
  std::atomic<std::uint64_t> additions_{0};
};

/// One connection's view of a domain's regions. It takes no lock for those it used last, nor for
/// the bytes that it last found in none.
class RegionFinder {
 public:
  /// The result is valid until the next call.
  const RegisteredRange* find(Domain& domain, const void* data, std::size_t length,
                              unsigned needed_access) {
    const auto address = reinterpret_cast<std::uintptr_t>(data);
    if (domain.removals_.load(std::memory_order_acquire) == removals_seen_) {
      for (const RegisteredRange& range : recent_) {
        if (range.covers(address, length, needed_access)) return &range;
      }
    }
    return search(domain, address, length, needed_access);
  }

 private:
  const RegisteredRange* search(Domain& domain, std::uintptr_t address, std::size_t length,
                                unsigned needed_access);

  /// The newest first.
  std::array<RegisteredRange, 3> recent_{};
  std::uint64_t removals_seen_ = 0;
  std::tuple<std::uintptr_t, std::size_t, unsigned, std::uint64_t> last_miss_{};
};

ProtectionDomain to_public(std::shared_ptr<Domain> domain) noexcept;

/// Throws if `domain` is empty.
const std::shared_ptr<Domain>& from_public(const ProtectionDomain& domain);

}  // namespace asio_rdma::detail
