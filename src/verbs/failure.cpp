#include "verbs/failure.hpp"

#include <sys/resource.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <limits>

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

}  // namespace

const Failure& out_of_memory() {
  // Never destroyed, since a global's destructor may still use the library.
  static const auto* const failure =
      new Failure(system_code(ENOMEM), "this process's heap is full");
  return *failure;
}

int reason_for(int result) noexcept {
  if (result != -1) return std::abs(result);
  return errno != 0 ? errno : EIO;
}

void fail_call(std::string_view call, int number) {
  const std::string figures = std::string(call) + " failed";
  // Hardware answers every call with EIO once it has been cut off.
  if (number == EIO) throw Failure(error::device_removed, figures, number);
  if (number == 0) throw Failure(error::adapter_failure, figures + ", and gave no reason");
  throw Failure(system_code(number), figures, number);
}

void fail_allocation(std::string_view call, int number, std::size_t bytes) {
  rlimit limit{};
  if ((number == ENOMEM || number == EPERM) && getrlimit(RLIMIT_MEMLOCK, &limit) == 0 &&
      limit.rlim_cur != RLIM_INFINITY) {
    const std::size_t pinned = pinned_bytes();
    // Whole pages are charged, so an unaligned range can cost two more.
    const auto slack = 2 * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
    if (pinned + bytes + slack > limit.rlim_cur) {
      throw Failure(error::locked_memory_limit,
                    std::string(call) + " needs " + in_kibibytes(bytes) + " on top of the " +
                        in_kibibytes(pinned) + " in use, and the limit is " +
                        in_kibibytes(limit.rlim_cur),
                    number);
    }
  }
  if (number == ENOMEM || number == ENOSPC || number == EBUSY) {
    throw Failure(error::device_limit,
                  std::string(call) + " failed (" + system_code(number).message() + ")", number);
  }
  fail_call(call, number);
}

}  // namespace asio_rdma::verbs
