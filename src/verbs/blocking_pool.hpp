#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

namespace asio_rdma::verbs {

/// The process's threads for calls that block. They start on demand and end when idle. Nobody joins
/// them, so a task must own all that it uses. Any thread may call the pool.
///
/// A task names what it may wait for, such as a peer or a name server. Tasks that wait for one
/// thing share a few threads, so a silent host holds up nobody else.
class BlockingPool {
 public:
  using Task = std::function<void()>;

  /// For a task that waits only for this machine, and so ends soon.
  static constexpr const char* this_machine = "";
  /// A share of its own, so that a storm of this process's connects does not make its server
  /// silent.
  static constexpr const char* this_machine_for_accepts = "accepts";

  static constexpr std::size_t threads_for_this_machine = 4;
  static constexpr std::size_t threads_for_one_peer = 16;
  static constexpr std::size_t threads_for_all_peers = 124;

  struct Ticket {
    std::string waits_for;
    std::uint64_t number = 0;
  };

  static BlockingPool& instance();

  /// `task` must not throw. Throws a `Failure` if there is no thread to be had. After any
  /// exception the pool does not have the task.
  Ticket submit(const std::string& waits_for, Task task);
  /// Gives the task back if it is still waiting for its share of the threads.
  Task withdraw(const Ticket& ticket) noexcept;
  /// Drops `object` on a thread of the pool, or here if there is none.
  void discard(const std::string& waits_for, std::shared_ptr<void> object) noexcept;

 private:
  struct Job {
    std::string waits_for;
    Task task;
  };
  /// By ticket number. A job's node moves from map to map, so that only `submit` allocates.
  using Jobs = std::map<std::uint64_t, Job>;

  struct Group {
    Jobs waiting;
    std::size_t running = 0;
  };
  using Groups = std::map<std::string, Group>;

  [[nodiscard]] bool has_room(const std::string& waits_for, std::size_t running) const noexcept;
  void make_runnable(Groups::iterator group) noexcept;
  void start_thread();
  void work();
  void finish(Groups::iterator group) noexcept;

  std::mutex mutex_;
  std::condition_variable wake_;
  Groups groups_;
  Jobs runnable_;
  std::uint64_t tickets_ = 0;
  std::size_t running_for_peers_ = 0;
  std::size_t idle_threads_ = 0;
};

}  // namespace asio_rdma::verbs
