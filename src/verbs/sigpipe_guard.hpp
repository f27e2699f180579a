#pragma once

#include <pthread.h>

#include <cerrno>
#include <csignal>

namespace asio_rdma::verbs {

/// Soft-iWARP writes to its TCP socket on the caller's thread, without MSG_NOSIGNAL. So a call that
/// meets a peer's reset would kill the process. While this lives, that signal is held and dropped.
class SigpipeGuard {
 public:
  explicit SigpipeGuard(bool needed) noexcept {
    if (needed) block();
  }
  SigpipeGuard(const SigpipeGuard&) = delete;
  SigpipeGuard& operator=(const SigpipeGuard&) = delete;
  ~SigpipeGuard() {
    if (blocked_) unblock();
  }

 private:
  static sigset_t only_sigpipe() noexcept {
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    return signals;
  }

  void block() noexcept {
    const sigset_t signals = only_sigpipe();
    sigset_t before;
    pthread_sigmask(SIG_BLOCK, &signals, &before);
    blocked_ = sigismember(&before, SIGPIPE) == 0;
  }

  static void unblock() noexcept {
    const int number = errno;
    const sigset_t signals = only_sigpipe();
    const timespec at_once{};
    sigtimedwait(&signals, nullptr, &at_once);
    pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
    errno = number;
  }

  bool blocked_ = false;
};

}  // namespace asio_rdma::verbs
