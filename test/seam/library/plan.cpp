#include "seam/library/plan.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <unordered_set>
#include <utility>

namespace seam {
namespace {

std::mutex mutex;
// Never destroyed, like all the seam's state: a thread that makes calls may outlive main().
Plan& plan = *new Plan;
Record& record = *new Record;
std::unordered_set<const void*>& live_objects = *new std::unordered_set<const void*>;
std::size_t calls_that_counted = 0;

void follow(Plan next) {
  const std::lock_guard lock(mutex);
  plan = std::move(next);
  record = {};
  calls_that_counted = 0;
}

Record copy_record() {
  const std::lock_guard lock(mutex);
  record.live_objects = live_objects.size();
  return record;
}

std::function<void()> take_interruption(std::string_view call) {
  const std::lock_guard lock(mutex);
  return plan.interruption.call == call ? std::exchange(plan.interruption, {}).action : nullptr;
}

}  // namespace

bool fails(std::string_view call) {
  if (const std::function<void()> action = take_interruption(call)) action();

  const std::lock_guard lock(mutex);
  ++record.calls[std::string(call)];
  const Fault& fault = plan.fault;
  if (fault.nth == 0 || !call.starts_with(fault.call)) return false;
  if (++calls_that_counted < fault.nth || (record.faults != 0 && !fault.lasting)) return false;
  ++record.faults;
  errno = fault.error;
  return true;
}

Limits limits_of(const ibv_context& context) {
  const std::lock_guard lock(mutex);
  return plan.limits.device == context.device->name ? plan.limits : Limits();
}

bool loses_last_handshake_message() {
  const std::lock_guard lock(mutex);
  return plan.lose_last_handshake_message;
}

void note_created(const void* object) {
  const std::lock_guard lock(mutex);
  if (object != nullptr) live_objects.insert(object);
}

void note_destroyed(const void* object) {
  const std::lock_guard lock(mutex);
  live_objects.erase(object);
}

void note_registration(unsigned access) {
  const std::lock_guard lock(mutex);
  record.access.push_back(access);
}

void note_failed_completion() {
  const std::lock_guard lock(mutex);
  ++record.failed_completions;
}

void violation(const std::string& what) {
  static_cast<void>(std::fprintf(stderr, "seam: %s\n", what.c_str()));
  std::abort();
}

}  // namespace seam

seam::Control asio_rdma_seam() { return {seam::follow, seam::copy_record}; }

// AddressSanitizer wants to be loaded first, lest it miss an allocator. The seam defines none.
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
