#pragma once

#include <poll.h>

#include <array>
#include <boost/intrusive/list.hpp>
#include <functional>
#include <memory>
#include <optional>

#include "engine/context_executor.hpp"
#include "engine/fork_mark.hpp"

namespace asio_rdma::detail {

class Engine;
class IoObject;

using AutoUnlinkHook =
    boost::intrusive::list_base_hook<boost::intrusive::link_mode<boost::intrusive::auto_unlink>>;
template <class Element>
using AutoUnlinkList = boost::intrusive::list<Element, boost::intrusive::constant_time_size<false>>;

/// Has the engine wait for a descriptor, which the watch does not own and must not outlive.
///
/// Each wait checks the descriptor anew, so nobody need read all that is there.
class Watch {
 public:
  /// The part that outlives the watch for as long as Asio, or a blocked thread, waits for it.
  class State;

  /// One direction of the descriptor.
  struct Wait : AutoUnlinkHook {
    explicit Wait(State& of) noexcept : state(of) {}

    State& state;
    bool is_wanted = false;
    bool is_in_asio = false;
    bool is_ready = true;
    WaitMemory memory;
  };

  class State : public AutoUnlinkHook, public std::enable_shared_from_this<State> {
   public:
    State(Engine& engine, int descriptor, std::function<void()> on_ready, IoObject* owner);

    /// For a thread that waits without Asio: what to ask `poll` for, and what it answered.
    [[nodiscard]] pollfd poll_request() noexcept;
    void on_polled(short events);

   private:
    friend Watch;
    friend class Watches;

    void want(Wait& wait, bool is_wanted);
    void start_waiting(Wait& wait);
    void on_ready(Wait& wait);
    void leave_asio() noexcept;

    Engine& engine_;
    IoObject* owner_;
    std::function<void()> on_ready_;
    /// Empty once the watch has ended.
    std::optional<Descriptor> descriptor_;
    ForkMark fork_mark_;
    bool will_be_closed_ = false;
    Wait reading_{*this};
    Wait writing_{*this};
  };

  /// For a channel that serves the whole context. `on_readable` runs with the engine's lock, and
  /// may destroy the watch. At first reading is wanted.
  Watch(Engine& engine, int descriptor, std::function<void()> on_readable);
  /// For the socket of one object, whose visit it requests. At first nothing is wanted.
  Watch(IoObject& owner, int descriptor);
  Watch(const Watch&) = delete;
  Watch& operator=(const Watch&) = delete;
  ~Watch();

  /// A wait that is no longer wanted is not cancelled, and so may still report once.
  void want(bool to_read, bool to_write = false) {
    if (to_read != state_->reading_.is_wanted) state_->want(state_->reading_, to_read);
    if (to_write != state_->writing_.is_wanted) state_->want(state_->writing_, to_write);
  }

  /// The owner closes the descriptor when the watch has ended.
  void expect_close() noexcept { state_->will_be_closed_ = true; }

  /// Each is set when a wait ends. The owner clears it when it expects a call to block.
  [[nodiscard]] bool& is_readable() noexcept { return state_->reading_.is_ready; }
  [[nodiscard]] bool& is_writable() noexcept { return state_->writing_.is_ready; }

 private:
  std::shared_ptr<State> state_;
};

using WatchList = AutoUnlinkList<Watch::State>;

/// A context's watches. They wait in Asio while the engine `is_watching`.
class Watches {
 public:
  void start_waiting() {
    while (!resting_.empty()) resting_.front().state.start_waiting(resting_.front());
  }
  [[nodiscard]] bool has_resting() const noexcept { return !resting_.empty(); }
  /// Each cancelled wait starts a turn, which waits again if an operation has begun by then.
  void stop_waiting();

  /// Those that serve the whole context. An `IoObject` lists its own.
  [[nodiscard]] WatchList& channels() noexcept { return channels_; }

 private:
  friend Watch;

  /// Wanted, and with no wait in Asio.
  AutoUnlinkList<Watch::Wait> resting_;
  AutoUnlinkList<Watch::Wait> in_asio_;
  WatchList channels_;
};

}  // namespace asio_rdma::detail
