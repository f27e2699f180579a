#include "memory/slab_space.hpp"

#include <cassert>

namespace asio_rdma::detail {

void SlabSpace::add_slab(std::uintptr_t begin, std::size_t size) { add_part(begin, size, true); }

bool SlabSpace::remove_slab_if_unused(std::uintptr_t begin, std::size_t size) noexcept {
  if (free_.erase({size, begin}) == 0) return false;
  parts_.erase(begin);
  return true;
}

std::optional<std::uintptr_t> SlabSpace::take(std::size_t size, std::size_t alignment) {
  for (auto entry = free_.lower_bound({size, 0}); entry != free_.end();) {
    const auto [room, address] = *entry;
    const std::size_t padding = -address & (alignment - 1);
    if (padding > room - size) {
      // Past all that are alike, such as the gaps behind earlier parts of this alignment.
      entry = free_.upper_bound({room, address | -alignment});
      continue;
    }
    auto part = parts_.find(address);
    if (padding != 0) part = split(part, padding);
    try {
      if (part->second.size != size) split(part, size);
    } catch (...) {
      join_with_previous(part);
      throw;
    }
    part->second.free_entry = free_.extract({size, part->first});
    return part->first;
  }
  return std::nullopt;
}

void SlabSpace::give_back(std::uintptr_t address) noexcept {
  const auto part = parts_.find(address);
  assert(part != parts_.end() && part->second.free_entry);
  free_.insert(std::exchange(part->second.free_entry, {}));
  if (const auto next = std::next(part); next != parts_.end()) join_with_previous(next);
  join_with_previous(part);
}

SlabSpace::Parts::iterator SlabSpace::add_part(std::uintptr_t address, std::size_t size,
                                               bool begins_slab) {
  // The two containers change together or not at all.
  FreeParts entry{{size, address}};
  const auto part = parts_.emplace(address, Part{size, begins_slab, {}}).first;
  free_.merge(entry);
  return part;
}

SlabSpace::Parts::iterator SlabSpace::split(Parts::iterator part, std::size_t first_size) {
  const auto second = add_part(part->first + first_size, part->second.size - first_size, false);
  resize(part, first_size);
  return second;
}

// Slabs may be neighbours in memory, but a work request can use only one's key.
void SlabSpace::join_with_previous(Parts::iterator part) noexcept {
  if (part->second.begins_slab || part->second.free_entry) return;
  const auto previous = std::prev(part);
  if (previous->second.free_entry) return;
  resize(previous, previous->second.size + part->second.size);
  free_.erase({part->second.size, part->first});
  parts_.erase(part);
}

void SlabSpace::resize(Parts::iterator free_part, std::size_t size) noexcept {
  auto entry = free_.extract({free_part->second.size, free_part->first});
  entry.value().first = free_part->second.size = size;
  free_.insert(std::move(entry));
}

}  // namespace asio_rdma::detail
