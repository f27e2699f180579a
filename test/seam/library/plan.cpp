#include "seam/library/plan.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <mutex>
#include <thread>
#include <unordered_set>
#include <utility>

#include "seam/library/personality.hpp"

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
  if (plan.keeps_sequence && InsideRdmaCore::depth == 0) record.sequence.emplace_back(call);
  const Fault& fault = plan.fault;
  if (fault.nth == 0 || !call.starts_with(fault.call)) return false;
  if (++calls_that_counted < fault.nth || (record.faults != 0 && !fault.lasting)) return false;
  ++record.faults;
  errno = fault.error;
  return true;
}

Limits limits_of(const ibv_context& context) {
  Limits limits = personality_of(context).limits;
  const std::lock_guard lock(mutex);
  if (plan.limits.device != context.device->name) return limits;
  for (int Limits::*const each : {&Limits::queue_depth, &Limits::completions, &Limits::segments,
                                  &Limits::read_depth, &Limits::inline_size}) {
    limits.*each = std::min(limits.*each, plan.limits.*each);
  }
  return limits;
}

Settings settings() {
  const std::lock_guard lock(mutex);
  return plan.settings;
}

std::optional<Answer> take_answer() {
  const std::lock_guard lock(mutex);
  if (plan.answer.count == 0) return std::nullopt;
  --plan.answer.count;
  return plan.answer;
}

void stall() {
  const char* const asked = std::getenv("RDMA_LIKE_STALL_MS");  // NOLINT(concurrency-mt-unsafe)
  const std::chrono::milliseconds more(asked != nullptr ? std::strtol(asked, nullptr, 10) : 0);
  std::this_thread::sleep_for(settings().stall + more);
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

void note(const std::function<void(Record&)>& change) {
  const std::lock_guard lock(mutex);
  change(record);
}

void violation(const std::string& what) {
  static_cast<void>(std::fprintf(stderr, "seam: %s\n", what.c_str()));
  std::abort();
}

}  // namespace seam

seam::Control asio_rdma_seam() { return {seam::follow, seam::copy_record, seam::impersonate}; }

// AddressSanitizer wants to be loaded first, lest it miss an allocator. The seam defines none.
extern "C" const char* __asan_default_options() { return "verify_asan_link_order=0"; }
