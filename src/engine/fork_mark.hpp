#pragma once

#include <pthread.h>

#include <atomic>

namespace asio_rdma::detail {

/// Tells its owner whether `fork()` has given another process the owner's descriptors.
class ForkMark {
 public:
  ForkMark() noexcept {
    [[maybe_unused]] static const int installed =
        pthread_atfork([] { ++all_forks; }, nullptr, [] { ++generation; });
  }

  /// Whether this process is a child of the one that made the mark.
  [[nodiscard]] bool is_inherited() const noexcept { return generation_ != generation; }
  /// Whether there has been a fork since, in the parent and in the child alike.
  [[nodiscard]] bool is_shared() const noexcept { return forks_ != all_forks; }

 private:
  static inline std::atomic<unsigned> all_forks{0};
  static inline std::atomic<unsigned> generation{0};

  unsigned forks_ = all_forks;
  unsigned generation_ = generation;
};

}  // namespace asio_rdma::detail
