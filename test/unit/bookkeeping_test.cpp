#include <algorithm>
#include <deque>
#include <random>

#include "engine/work_id.hpp"
#include "memory/region_index.hpp"
#include "support/checks.hpp"
#include "transfer/ring_space.hpp"

namespace asio_rdma::detail {

TEST_CASE("the region index finds the covering ranges and the gaps that a search of all would") {
  std::mt19937 random(1);
  const auto some_size = [&] { return 1 + random() % (std::size_t{1} << random() % 14); };
  const auto some_access = [&] { return static_cast<unsigned>(random() % 4); };
  RegionIndex index;
  std::vector<RegionIndex::Entry> entries;
  std::size_t hits = 0;
  for (int step = 0; step < 20'000; ++step) {
    if (entries.size() < 40) {
      entries.push_back(index.add({random() % 20'000, some_size(), 0, some_access()}));
    } else {
      std::swap(entries[random() % entries.size()], entries.back());
      index.remove(entries.back());
      entries.pop_back();
    }
    const std::uintptr_t address = random() % 25'000;
    const std::size_t length = some_size();
    const unsigned access = some_access();
    const auto covers = [&](const RegisteredRange& range) {
      return range.begin <= address && address + length <= range.begin + range.size &&
             (range.access & access) == access;
    };
    const RegisteredRange* found = index.find(address, length, access);
    REQUIRE((found != nullptr) == std::any_of(entries.begin(), entries.end(),
                                              [&](auto entry) { return covers(entry->second); }));
    REQUIRE((found == nullptr || covers(*found)));
    hits += found != nullptr ? 1 : 0;

    const auto is_registered = [&](std::uintptr_t byte) {
      return std::any_of(entries.begin(), entries.end(),
                         [&](auto entry) { return entry->second.covers(byte, 1, 0); });
    };
    const RegisteredRange gap = index.gap_around(address);
    REQUIRE(gap.covers(address, 1, 0) != is_registered(address));
    if (gap.size == 0) continue;
    REQUIRE(std::none_of(entries.begin(), entries.end(), [&](auto entry) {
      return gap.covers(entry->second.begin, 1, 0) || entry->second.covers(gap.begin, 1, 0);
    }));
    REQUIRE((gap.begin == 0 || is_registered(gap.begin - 1)));
    REQUIRE((gap.begin + gap.size == UINTPTR_MAX || is_registered(gap.begin + gap.size)));
  }
  CHECK(hits > 1000);
}

TEST_CASE("parts of a ring never overlap, and an empty ring has room for its whole capacity") {
  constexpr std::size_t capacity = 100;
  std::mt19937 random(2);
  RingSpace ring(capacity);
  std::deque<std::pair<RingSpace::Part, std::size_t>> held;
  for (int step = 0; step < 20'000; ++step) {
    const std::size_t size = 1 + random() % (step % 50 == 0 ? capacity : 30);
    const auto part = ring.take(size);
    REQUIRE((part || !held.empty()));
    if (part) {
      REQUIRE(part->offset + size <= capacity);
      for (const auto& [other, length] : held) {
        REQUIRE((part->offset >= other.offset + length || other.offset >= part->offset + size));
      }
      held.emplace_back(*part, size);
    }
    for (auto count = random() % 3; count > 0 && !held.empty(); --count) {
      ring.give_back(held.front().first.charge);
      held.pop_front();
    }
    REQUIRE(ring.is_unused() == held.empty());
  }
}

TEST_CASE("a work id keeps its fields apart, even at their largest") {
  for (const bool full : {false, true}) {
    const std::uint32_t slot = full ? WorkId::max_slots - 1 : 1;
    const std::uint32_t generation = full ? WorkId::max_generations - 1 : 2;
    const std::uint32_t index = full ? WorkId::max_indexes - 1 : 3;
    const WorkId base(slot, generation);
    for (const bool receive : {false, true}) {
      const WorkId id(receive ? base.for_receive(index) : base.for_send(index));
      CHECK(id.slot() == slot);
      CHECK(id.generation() == generation);
      CHECK(id.index() == index);
      CHECK(id.is_receive() == receive);
    }
  }
}

}  // namespace asio_rdma::detail
