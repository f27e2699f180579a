#include "engine/background.hpp"

#include <pthread.h>

#include <csignal>
#include <system_error>
#include <thread>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

/// A new thread inherits the mask. The program's signals are not for it, and would interrupt it.
class BlockedSignals {
 public:
  BlockedSignals() noexcept {
    sigset_t all;
    sigfillset(&all);
    pthread_sigmask(SIG_BLOCK, &all, &previous_);
  }
  BlockedSignals(const BlockedSignals&) = delete;
  BlockedSignals& operator=(const BlockedSignals&) = delete;
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &previous_, nullptr); }

 private:
  sigset_t previous_{};
};

}  // namespace

void run_in_background(std::function<void()> job) {
  const BlockedSignals blocked;
  try {
    std::thread thread(std::move(job));
    pthread_setname_np(thread.native_handle(), "asio_rdma");
    thread.detach();
  } catch (const std::system_error& error) {
    verbs::fail_call("pthread_create", error.code().value());
  }
}

}  // namespace asio_rdma::detail
