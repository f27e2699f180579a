#include "verbs/pin_budget.hpp"

#include <linux/capability.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <asio_rdma/pinned_memory.hpp>
#include <atomic>
#include <chrono>
#include <cstdint>

#include "verbs/failure.hpp"
#include "verbs/notice.hpp"

namespace asio_rdma {
namespace verbs {
namespace {

using BudgetClock = std::chrono::steady_clock;

constexpr std::size_t optional_without_limit = std::size_t{256} << 20;
// Both outlast the time between two reviews of a socket's buffers.
constexpr std::chrono::seconds recall_time{2};
constexpr std::chrono::seconds shortage_time{3};

// No mutex: a forked child also destroys charges.
struct Budget {
  std::atomic<std::size_t> chosen_limit{SIZE_MAX};
  std::atomic<std::size_t> required{0};
  std::atomic<std::size_t> optional{0};
  std::atomic<std::size_t> holders{0};
  std::atomic<std::uint64_t> refusals{0};
  std::atomic<BudgetClock::time_point> recalled_until{};
  std::atomic<BudgetClock::time_point> short_until{};
};
constinit Budget budget;

/// CAP_IPC_LOCK lifts the kernel's limit, but only in the first user namespace.
bool may_lock_without_limit() noexcept {
  static const bool is_in_first_namespace = [] {
    constexpr ino_t first_namespace = 0xeffffffd;
    struct stat file {};
    return ::stat("/proc/self/ns/user", &file) != 0 || file.st_ino == first_namespace;
  }();
  __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3, 0};
  std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> sets{};
  return is_in_first_namespace && ::syscall(SYS_capget, &header, sets.data()) == 0 &&
         (sets[0].effective & (1U << CAP_IPC_LOCK)) != 0;
}

std::size_t less_or_zero(std::size_t whole, std::size_t part) noexcept {
  return whole - std::min(whole, part);
}

std::size_t room_for_optional() noexcept {
  const std::size_t limit = pin_budget::limit();
  return limit == SIZE_MAX ? optional_without_limit : less_or_zero(limit, budget.required) / 4 * 3;
}

/// With room for one more holder than there are `others`, since the next may come at any time.
std::size_t fair_share(std::size_t room, std::size_t others) noexcept {
  return room / (others + 2);
}

}  // namespace

std::size_t page_size() noexcept {
  static const auto size = static_cast<std::size_t>(::sysconf(_SC_PAGESIZE));
  return size;
}

std::size_t pinned_size(std::size_t size, const void* address) noexcept {
  const std::size_t page = page_size();
  const std::size_t spanned = size + reinterpret_cast<std::uintptr_t>(address) % page + page - 1;
  return (spanned < size ? SIZE_MAX : spanned) / page * page;
}

PinCharge PinCharge::required(std::size_t size) {
  const std::size_t in_use = budget.required.fetch_add(size) + budget.optional;
  PinCharge charge(size, false);
  const std::size_t limit = budget.chosen_limit;
  if (limit != SIZE_MAX && size > less_or_zero(limit, in_use)) {
    fail_at_locked_memory_limit("set_pinned_memory_limit refuses a call that", size, in_use, limit);
  }
  return charge;
}

PinCharge PinCharge::optional(Claim claim, std::size_t least, std::size_t most) noexcept {
  const BudgetClock::time_point now = BudgetClock::now();
  const std::size_t whole = now < budget.recalled_until.load() ? 0 : room_for_optional();
  const std::size_t room = claim == Claim::bulk ? whole : whole / 4;
  const std::size_t due = std::clamp(fair_share(whole, budget.holders), least, most);
  std::size_t size = 0;
  for (std::size_t taken = budget.optional;;) {
    const std::size_t free = less_or_zero(room, taken);
    size = free < least ? 0 : std::clamp(free / 2, least, due) / page_size() * page_size();
    if (size == 0 || budget.optional.compare_exchange_weak(taken, taken + size)) break;
  }
  if (claim == Claim::bulk && size < due / 2) budget.short_until = now + shortage_time;
  if (size != 0) ++budget.holders;
  return {size, true};
}

PinCharge::~PinCharge() {
  if (size_ == 0) return;
  (is_optional_ ? budget.optional : budget.required) -= size_;
  if (is_optional_) --budget.holders;
}

std::size_t pin_budget::limit() noexcept {
  rlimit locked{RLIM_INFINITY, RLIM_INFINITY};
  ::getrlimit(RLIMIT_MEMLOCK, &locked);
  const std::size_t chosen = budget.chosen_limit;
  return locked.rlim_cur >= chosen || may_lock_without_limit() ? chosen : locked.rlim_cur;
}

void pin_budget::note_refusal() noexcept {
  if (budget.refusals++ != 0) return;
  give_notice(
      "the limit on pinned memory has refused some, so transfers slow down or clients are turned "
      "away (said once); raise it with 'ulimit -l' or set_pinned_memory_limit");
}

void pin_budget::note_optional_refusal() noexcept {
  if (limit() != SIZE_MAX) note_refusal();
}

void pin_budget::recall_optional() noexcept {
  if (has_optional()) budget.recalled_until = BudgetClock::now() + recall_time;
}

bool pin_budget::has_optional() noexcept { return budget.optional != 0; }

bool pin_budget::is_recalled() noexcept {
  return BudgetClock::now() < budget.recalled_until.load() || budget.optional > room_for_optional();
}

bool pin_budget::exceeds_share(std::size_t size) noexcept {
  return BudgetClock::now() < budget.short_until.load() &&
         size > fair_share(room_for_optional(), less_or_zero(budget.holders, 1));
}

bool pin_budget::could_double(std::size_t size) noexcept {
  const std::size_t room = room_for_optional();
  return 2 * size <= std::min(fair_share(room, less_or_zero(budget.holders, 1)),
                              less_or_zero(room + size, budget.optional) / 2);
}

}  // namespace verbs

PinnedMemory pinned_memory() noexcept {
  using verbs::budget;
  return {budget.required + budget.optional, verbs::pin_budget::limit(), budget.refusals};
}

void set_pinned_memory_limit(std::size_t bytes) noexcept { verbs::budget.chosen_limit = bytes; }

}  // namespace asio_rdma
