#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <utility>

namespace asio_rdma::detail {

/// What a request needs to know of a registered range.
struct RegisteredRange {
  std::uintptr_t begin = 0;
  std::size_t size = 0;
  std::uint32_t local_key = 0;
  unsigned access = 0;  ///< `ibv_access_flags`.
  std::uint32_t remote_key = 0;

  /// The `access` of addresses that are known to lie in no region. It answers every question.
  static constexpr unsigned gap = ~0U;

  [[nodiscard]] bool covers(std::uintptr_t address, std::size_t length,
                            unsigned needed_access) const noexcept {
    // An address below `begin` wraps to a huge offset.
    const std::uintptr_t offset = address - begin;
    if (offset >= size) return false;
    return length <= size - offset && (access & needed_access) == needed_access;
  }
};

/// Finds a range that covers given bytes, among ranges that may overlap.
///
/// Ranges are grouped by the power of two of their size. Within a group, only those that begin
/// shortly before an address can cover it, so one huge range does not slow the search of the rest.
class RegionIndex {
  using Key = std::pair<unsigned, std::uintptr_t>;
  using Ranges = std::multimap<Key, RegisteredRange>;

 public:
  using Entry = Ranges::const_iterator;

  Entry add(const RegisteredRange& range);
  void remove(Entry entry) noexcept;

  [[nodiscard]] const RegisteredRange* find(std::uintptr_t address, std::size_t length,
                                            unsigned needed_access) const noexcept;
  /// The longest run of addresses around `address` that no range touches. It may be empty.
  [[nodiscard]] RegisteredRange gap_around(std::uintptr_t address) const noexcept;

 private:
  Ranges ranges_;
};

}  // namespace asio_rdma::detail
