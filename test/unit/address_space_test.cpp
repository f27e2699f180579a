#include <algorithm>
#include <bitset>
#include <random>
#include <thread>

#include "memory/adopted_memory.hpp"
#include "memory/range_set.hpp"
#include "memory/slab_space.hpp"
#include "support/checks.hpp"

namespace asio_rdma::detail {

TEST_CASE("a range set finds an overlap exactly when a search of all would, or the whole gap") {
  std::mt19937 random(1);
  const auto some_range = [&] {
    const std::uintptr_t begin = 1 + random() % 2000;
    return AddressRange{begin, begin + 1 + random() % (1U << random() % 9)};
  };
  RangeSet set;
  std::vector<AddressRange> added;
  const auto is_touched = [&](AddressRange range) {
    return std::ranges::any_of(
        added, [&](AddressRange each) { return each.begin < range.end && range.begin < each.end; });
  };
  std::size_t hits = 0;
  for (int step = 0; step < 10'000; ++step) {
    if (added.size() <= random() % 20) {
      added.push_back(!added.empty() && random() % 8 == 0 ? added.front() : some_range());
      set.add(added.back());
    } else {
      std::swap(added[random() % added.size()], added.back());
      set.remove(added.back());
      added.pop_back();
    }
    const AddressRange asked = some_range();
    const auto [stretch, is_member] = set.stretch_at(asked);
    REQUIRE(is_member == is_touched(asked));
    if (is_member) {
      ++hits;
      REQUIRE(std::ranges::count(added, stretch) != 0);
      continue;
    }
    REQUIRE((stretch.contains(asked) && !is_touched(stretch)));
    REQUIRE((stretch.begin == 0 || is_touched({stretch.begin - 1, stretch.begin})));
    REQUIRE((stretch.end == UINTPTR_MAX || is_touched({stretch.end, stretch.end + 1})));
  }
  CHECK((hits > 1000 && hits < 9000));
}

TEST_CASE("memory counts as adopted to the byte, from its adoption to its release on any thread") {
  const test::Bytes bytes(300);
  const auto overlaps = [&](std::size_t offset, std::size_t size) {
    return AdoptedMemory::overlaps(asio::const_buffer(&bytes[offset], size));
  };
  const AdoptedMemory far(asio::const_buffer(&bytes[290], 10));
  CHECK(!overlaps(0, 290));
  std::optional<AdoptedMemory> middle;
  std::thread([&] { middle.emplace(asio::const_buffer(&bytes[100], 100)); }).join();
  for (int round = 0; round < 2; ++round) {
    CHECK((!overlaps(0, 100) && !overlaps(200, 90) && !overlaps(150, 0)));
    CHECK((overlaps(0, 101) && overlaps(199, 2) && overlaps(150, 1) && overlaps(0, 290)));
  }
  std::thread([&] { middle.reset(); }).join();
  CHECK((!overlaps(150, 1) && overlaps(299, 1)));
}

TEST_CASE("slab space gives aligned, separate parts of one slab, and fails only when none fits") {
  constexpr std::size_t granule = SlabSpace::granule;
  constexpr std::size_t slab_granules = 128;
  constexpr std::size_t slab_size = slab_granules * granule;
  constexpr std::size_t slab_count = 3;
  struct Taken {
    std::uintptr_t address;
    std::size_t granules;
  };
  std::mt19937 random(2);
  SlabSpace space;
  // Neighbours, so that a part could wrongly span two.
  for (std::size_t slab = 0; slab < slab_count; ++slab) space.add_slab(slab * slab_size, slab_size);
  std::bitset<slab_count * slab_granules> used;
  const auto fits = [&](std::size_t first, std::size_t count) {
    if (first % slab_granules + count > slab_granules) return false;
    for (std::size_t each = first; each < first + count; ++each) {
      if (used[each]) return false;
    }
    return true;
  };
  const auto flip = [&](Taken part) {
    for (std::size_t each = 0; each < part.granules; ++each)
      used.flip(part.address / granule + each);
  };
  std::vector<Taken> taken;
  const auto give_back_last = [&] {
    space.give_back(taken.back().address);
    flip(taken.back());
    taken.pop_back();
  };

  std::size_t refusals = 0;
  for (int step = 0; step < 10'000; ++step) {
    if (taken.size() > random() % 40) {
      std::swap(taken[random() % taken.size()], taken.back());
      give_back_last();
      continue;
    }
    const std::size_t granules = 1 + random() % (std::size_t{1} << random() % 8);
    const std::size_t alignment = std::size_t{1} << random() % 12;
    if (const auto address = space.take(granules * granule, alignment)) {
      REQUIRE((*address % std::max(alignment, granule) == 0 && fits(*address / granule, granules)));
      flip(taken.emplace_back(Taken{*address, granules}));
      REQUIRE(!space.remove_slab_if_unused(*address / slab_size * slab_size, slab_size));
      continue;
    }
    ++refusals;
    const std::size_t stride = std::max<std::size_t>(alignment / granule, 1);
    for (std::size_t first = 0; first < used.size(); first += stride)
      REQUIRE(!fits(first, granules));
  }
  CHECK(refusals > 50);

  while (!taken.empty()) give_back_last();
  for (std::size_t slab = 0; slab < slab_count; ++slab) {
    CHECK(space.remove_slab_if_unused(slab * slab_size, slab_size));
  }
  CHECK(!space.take(granule, 1));
}

// Looking at each earlier gap would take 45 billion steps, and so meet the watchdog.
TEST_CASE("an aligned part does not cost more for each gap behind earlier ones") {
  constexpr std::size_t count = 300'000;
  constexpr std::size_t alignment = 4096;
  SlabSpace space;
  space.add_slab(alignment, count * alignment);
  for (std::size_t index = 1; index <= count; ++index) {
    REQUIRE(space.take(512, alignment) == index * alignment);
  }
  CHECK(!space.take(512, alignment));
}

}  // namespace asio_rdma::detail
