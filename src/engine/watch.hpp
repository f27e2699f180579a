#pragma once

#include <boost/intrusive/list.hpp>
#include <functional>
#include <memory>

namespace asio_rdma::detail {

class Engine;

/// Waits in Asio for a descriptor that it does not own, and starts a turn when that is readable.
///
/// Each wait checks the descriptor anew, so `on_readable` need not read all that is there.
class Watch : public boost::intrusive::list_base_hook<
                  boost::intrusive::link_mode<boost::intrusive::auto_unlink>> {
 public:
  Watch(Engine& engine, int descriptor, std::function<void()> on_readable);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;

  /// Leaves the descriptor open. May be called from `on_readable`.
  ~Watch();

  /// A watch that is not wanted starts no new wait. At first it is wanted.
  void set_wanted(bool wanted);

 private:
  friend class Watches;
  struct State;

  void start_waiting();
  void cancel_wait();
  void on_wait_over(bool readable);

  /// Shared with the wait's handler, which can come after the end of the watch.
  std::shared_ptr<State> state_;
  bool wanted_ = true;
  bool waiting_ = false;
};

/// A context's watches. They wait only while an operation is pending, so that `run()` can return.
class Watches {
 public:
  void start_waiting() {
    while (!resting_.empty()) resting_.front().start_waiting();
  }
  /// Each cancelled wait starts a turn, which waits again if an operation has begun by then.
  void stop_waiting() {
    while (!waiting_.empty()) waiting_.front().cancel_wait();
  }

 private:
  friend Watch;
  using List = boost::intrusive::list<Watch, boost::intrusive::constant_time_size<false>>;

  /// Wanted, and with no wait in Asio.
  List resting_;
  List waiting_;
};

}  // namespace asio_rdma::detail
