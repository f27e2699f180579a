#include "memory/region_index.hpp"

#include <algorithm>
#include <bit>
#include <limits>

namespace asio_rdma::detail {
namespace {

unsigned group_of(std::size_t size) noexcept { return static_cast<unsigned>(std::bit_width(size)); }

std::size_t largest_in(unsigned group) noexcept {
  constexpr auto all = std::numeric_limits<std::size_t>::max();
  return all >> (std::numeric_limits<std::size_t>::digits - group);
}

}  // namespace

RegionIndex::Entry RegionIndex::add(const RegisteredRange& range) {
  return ranges_.emplace(Key{group_of(range.size), range.begin}, range);
}

void RegionIndex::remove(Entry entry) noexcept { ranges_.erase(entry); }

const RegisteredRange* RegionIndex::find(std::uintptr_t address, std::size_t length,
                                         unsigned needed_access) const noexcept {
  auto group_start = ranges_.lower_bound({group_of(length), 0});
  while (group_start != ranges_.end()) {
    const unsigned group = group_start->first.first;
    for (auto entry = ranges_.upper_bound({group, address}); entry != group_start;) {
      const RegisteredRange& range = (--entry)->second;
      if (range.covers(address, length, needed_access)) return &range;
      if (address - range.begin >= largest_in(group)) break;
    }
    group_start = ranges_.lower_bound({group + 1, 0});
  }
  return nullptr;
}

RegisteredRange RegionIndex::gap_around(std::uintptr_t address) const noexcept {
  std::uintptr_t begin = 0;
  std::uintptr_t end = std::numeric_limits<std::uintptr_t>::max();
  for (auto group_start = ranges_.begin(); group_start != ranges_.end();) {
    const unsigned group = group_start->first.first;
    const auto group_end = ranges_.lower_bound({group + 1, 0});
    auto entry = ranges_.upper_bound({group, address});
    if (entry != group_end) end = std::min(end, entry->second.begin);
    while (entry != group_start) {
      const RegisteredRange& range = (--entry)->second;
      begin = std::max(begin, range.begin + range.size);
      if (begin > address) return {};
      if (begin - range.begin >= largest_in(group)) break;
    }
    group_start = group_end;
  }
  return {.begin = begin, .size = end - begin, .access = RegisteredRange::gap};
}

}  // namespace asio_rdma::detail
