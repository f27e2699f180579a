#include "memory/adopted_memory.hpp"

#include <algorithm>
#include <array>
#include <cstdint>
#include <mutex>

#include "memory/range_set.hpp"

namespace asio_rdma::detail {
namespace {

struct Marks {
  // Never destroyed: a region with static storage may outlive it.
  static Marks& instance() {
    static auto* const marks = new Marks;
    return *marks;
  }

  std::mutex mutex;
  RangeSet ranges;
  std::atomic<std::uint64_t> version{0};
};

struct RecentStretches {
  std::uint64_t version = 0;
  /// The newest first.
  std::array<RangeSet::Stretch, 8> stretches{};
};

AddressRange addresses_of(asio::const_buffer bytes) noexcept {
  const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
  return {begin, begin + bytes.size()};
}

}  // namespace

AdoptedMemory::AdoptedMemory(asio::const_buffer memory) : memory_(memory) {
  Marks& marks = Marks::instance();
  const std::lock_guard lock(marks.mutex);
  marks.ranges.add(addresses_of(memory_));
  ++marks.version;
  ++count_;
}

AdoptedMemory::~AdoptedMemory() {
  Marks& marks = Marks::instance();
  const std::lock_guard lock(marks.mutex);
  marks.ranges.remove(addresses_of(memory_));
  ++marks.version;
  --count_;
}

[[gnu::noinline]] bool AdoptedMemory::search(asio::const_buffer bytes) noexcept {
  if (bytes.size() == 0) return false;
  thread_local RecentStretches recent;
  Marks& marks = Marks::instance();
  const AddressRange range = addresses_of(bytes);
  if (marks.version.load(std::memory_order_acquire) == recent.version) {
    for (const RangeSet::Stretch& stretch : recent.stretches) {
      if (stretch.addresses.contains(range)) return stretch.is_member;
    }
  }
  const std::lock_guard lock(marks.mutex);
  if (recent.version != marks.version) recent = {marks.version, {}};
  std::shift_right(recent.stretches.begin(), recent.stretches.end(), 1);
  recent.stretches.front() = marks.ranges.stretch_at(range);
  return recent.stretches.front().is_member;
}

[[gnu::noinline]] bool AdoptedMemory::search(
    std::span<const asio::mutable_buffer> buffers) noexcept {
  return std::ranges::any_of(buffers, [](asio::const_buffer bytes) { return search(bytes); });
}

}  // namespace asio_rdma::detail
