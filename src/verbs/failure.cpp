#include "verbs/failure.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <asio_rdma/detail/asio.hpp>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <limits>

#include "verbs/pin_budget.hpp"

namespace asio_rdma::verbs {
namespace {

constexpr std::size_t kibibyte = 1024;

std::size_t pinned_bytes() {
  std::ifstream status("/proc/self/status");
  for (std::string field; status >> field;) {
    std::size_t kibibytes = 0;
    if (field == "VmPin:" && status >> kibibytes) return kibibytes * kibibyte;
    status.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return 0;
}

std::string in_kibibytes(std::size_t bytes) {
  return std::to_string((bytes + kibibyte - 1) / kibibyte) + " KiB";
}

std::atomic<uid_t> first_user{0};

// The kernel takes commands only from the credentials that opened the descriptor.
bool is_refused_to_new_user(std::string_view call) noexcept {
  if (call == "rdma_create_id" || call == "rdma_get_cm_event") return true;
  // These follow rdma_create_id at once, and have reasons of their own for EACCES.
  return call != "rdma_bind_addr" && call != "rdma_resolve_addr" && geteuid() != first_user;
}

}  // namespace

void note_user() noexcept { first_user = geteuid(); }

[[gnu::noinline]] const Failure& out_of_memory() {
  // Never destroyed, since a global's destructor may still use the library.
  static const auto* const failure =
      new Failure(system_code(ENOMEM), "this process's heap is full");
  return *failure;
}

Failure aborted(const char* why) noexcept {
  return explained([why] { return Failure(asio::error::operation_aborted, why); });
}

int reason_for(int result) noexcept {
  if (result != -1) return std::abs(result);
  return errno != 0 ? errno : EIO;
}

[[gnu::noinline]] void fail_call(std::string_view call, int number) {
  const std::string figures = std::string(call) + " failed";
  // Hardware answers every call with EIO once it has been cut off.
  if (number == EIO) throw Failure(error::device_removed, figures, number);
  if (number == EMFILE) {
    throw Failure(system_code(number),
                  figures + " at the limit of " + std::to_string(getdtablesize()) +
                      " descriptors; close some, or raise it with 'ulimit -n'",
                  number);
  }
  if (number == EACCES && is_refused_to_new_user(call)) {
    throw Failure(error::user_changed,
                  figures + " as user " + std::to_string(geteuid()) + ", and user " +
                      std::to_string(first_user) + " began to use RDMA",
                  number);
  }
  if (number == 0) throw Failure(error::adapter_failure, figures + ", and gave no reason");
  throw Failure(system_code(number), figures, number);
}

void fail_at_locked_memory_limit(std::string_view call, std::size_t bytes, std::size_t in_use,
                                 std::size_t limit, int number) {
  pin_budget::note_refusal();
  pin_budget::recall_optional();
  throw Failure(error::locked_memory_limit,
                std::string(call) + " needs " + in_kibibytes(bytes) + " on top of the " +
                    in_kibibytes(in_use) + " in use, and the limit is " + in_kibibytes(limit),
                number);
}

void fail_allocation(std::string_view call, int number, std::size_t bytes) {
  rlimit limit{};
  if ((number == ENOMEM || number == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    const std::size_t pinned = pinned_bytes();
    // Whole pages are charged, so an unaligned range can cost two more.
    if (pinned + bytes + 2 * page_size() > limit.rlim_cur) {
      fail_at_locked_memory_limit(call, bytes, pinned, limit.rlim_cur, number);
    }
  }
  if (number == ENOMEM || number == ENOSPC || number == EBUSY) {
    throw Failure(error::device_limit,
                  std::string(call) + " failed (" + system_code(number).message() + ")", number);
  }
  fail_call(call, number);
}

}  // namespace asio_rdma::verbs
