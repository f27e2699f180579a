#include "memory/range_set.hpp"

#include <algorithm>

namespace asio_rdma::detail {

void RangeSet::add(AddressRange range) {
  const auto place = std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return entry.range.begin < range.begin; });
  entries_.insert(place, {range, {}});
  find_furthest();
}

void RangeSet::remove(AddressRange range) noexcept {
  entries_.erase(std::ranges::find(entries_, range, &Entry::range));
  find_furthest();
}

void RangeSet::find_furthest() noexcept {
  AddressRange furthest;
  for (Entry& entry : entries_) {
    if (entry.range.end > furthest.end) furthest = entry.range;
    entry.furthest = furthest;
  }
}

RangeSet::Stretch RangeSet::stretch_at(AddressRange range) const noexcept {
  const auto next = std::ranges::partition_point(
      entries_, [&](const Entry& entry) { return entry.range.begin < range.end; });
  const AddressRange before = next == entries_.begin() ? AddressRange() : next[-1].furthest;
  if (before.end > range.begin) return {before, true};
  return {{before.end, next == entries_.end() ? UINTPTR_MAX : next->range.begin}, false};
}

}  // namespace asio_rdma::detail
