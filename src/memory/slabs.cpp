#include "memory/slabs.hpp"

#include <unistd.h>

#include <algorithm>
#include <new>
#include <stdexcept>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

// Few enough registrations, and small beside the usual locked-memory limit of 8 MiB.
constexpr std::size_t usual_slab_size = std::size_t{1} << 20;

class ExplainedBadAlloc : public std::bad_alloc {
 public:
  // NOLINTNEXTLINE(bugprone-throw-keyword-missing)
  explicit ExplainedBadAlloc(const std::string& reason) : text_(reason) {}
  [[nodiscard]] const char* what() const noexcept override { return text_.what(); }

 private:
  // Not a string, since copying an exception must not throw.
  std::runtime_error text_;
};

std::size_t bytes_a_page() noexcept { return static_cast<std::size_t>(sysconf(_SC_PAGESIZE)); }

std::size_t round_up_to(std::size_t unit, std::size_t size) noexcept {
  return (size + unit - 1) / unit * unit;
}

}  // namespace

// A quarter of the address space is no limit in effect, and no sum of sizes below it wraps.
Slabs::Slabs(ProtectionDomain domain, std::size_t limit, Access access)
    : domain_(std::move(domain)),
      limit_(std::min(limit, SIZE_MAX / 4) / bytes_a_page() * bytes_a_page()),
      access_(access) {}

const MemoryRegion& Slabs::region_at(const void* address) const noexcept {
  const auto next = regions_.upper_bound(reinterpret_cast<std::uintptr_t>(address));
  return next == regions_.begin() ? no_region_ : std::prev(next)->second;
}

void* Slabs::do_allocate(std::size_t size, std::size_t alignment) {
  if (size > limit_) fail_at_limit(size);
  size = round_up_to(SlabSpace::granule, std::max<std::size_t>(size, 1));
  std::optional<std::uintptr_t> address;
  while (!(address = space_.take(size, alignment))) {
    // A slab is aligned to a page.
    grow(size + alignment - std::min(alignment, bytes_a_page()));
  }
  return reinterpret_cast<void*>(*address);  // NOLINT(performance-no-int-to-ptr)
}

void Slabs::do_deallocate(void* address, std::size_t, std::size_t) noexcept {
  space_.give_back(reinterpret_cast<std::uintptr_t>(address));
}

void Slabs::grow(std::size_t size) {
  const std::size_t least = round_up_to(bytes_a_page(), size);
  if (least <= limit_ - pinned_) {
    // Room for a whole number of such requests, so that no large remainder is pinned for nothing.
    const std::size_t room = std::min(usual_slab_size, limit_ - pinned_);
    try {
      return add_slab(std::max(least, round_up_to(bytes_a_page(), room / size * size)));
    } catch (const verbs::Failure&) {
      // Perhaps at the locked-memory limit, under which less may still fit.
    }
  }
  release_unused();
  if (least > limit_ - pinned_) fail_at_limit(size);
  try {
    add_slab(least);
  } catch (const verbs::Failure& failure) {
    throw ExplainedBadAlloc(failure.what());
  }
}

void Slabs::add_slab(std::size_t size) {
  MemoryRegion region = MemoryRegion::allocate(domain_, size, access_);
  const auto begin = reinterpret_cast<std::uintptr_t>(region.buffer().data());
  regions_.emplace(begin, std::move(region));
  try {
    space_.add_slab(begin, size);
  } catch (...) {
    regions_.erase(begin);
    throw;
  }
  pinned_ += size;
}

void Slabs::release_unused() noexcept {
  for (auto slab = regions_.begin(); slab != regions_.end();) {
    const std::size_t size = slab->second.buffer().size();
    const bool unused = space_.remove_slab_if_unused(slab->first, size);
    if (unused) pinned_ -= size;
    slab = unused ? regions_.erase(slab) : std::next(slab);
  }
}

void Slabs::fail_at_limit(std::size_t size) const {
  throw ExplainedBadAlloc("A RegisteredHeap with a limit of " + std::to_string(limit_) +
                          " bytes, of which " + std::to_string(pinned_) +
                          " are pinned, has no room for " + std::to_string(size) +
                          " more in one piece; free some, or raise the limit");
}

}  // namespace asio_rdma::detail
