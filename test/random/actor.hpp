#pragma once

#include <deque>
#include <memory>

#include "random/buffers.hpp"
#include "random/expect.hpp"
#include "random/round.hpp"

namespace asio_rdma::test {

/// What the model knows of one asynchronous operation.
struct Attempt {
  /// Handlers of one queue run in the order begun, unless an operation is turned away or aborted.
  enum Queue { outgoing, incoming, other };

  std::size_t number = 0;
  Queue queue = other;
  std::string name;
  /// Freed as the handler returns.
  std::unique_ptr<Buffers> buffers;
  asio::cancellation_signal signal;
  bool has_slot = false;
  bool done = false;
  bool cancelled = false;
  bool must_abort = false;    ///< It was cancelled while nothing else could have completed it.
  bool cut_by_close = false;  ///< It was pending when its object was closed.
  bool after_close = false;   ///< It was begun on a closed object.
};

/// One end of a round. It takes random steps, from handlers and between them, and checks what Asio
/// promises of every handler: once, on its executor, and never inside a call of the program's.
///
/// A model derives from it, and adds the operations and the promises of one type.
class Actor {
 public:
  Actor(const Actor&) = delete;
  Actor& operator=(const Actor&) = delete;
  virtual ~Actor() = default;

  /// Has this end look at its state again. Safe from any thread.
  void wake();

  [[nodiscard]] bool is_finished() const { return is_out_of_steps() && pending_.empty(); }
  [[nodiscard]] std::string history() const;

 protected:
  /// One handler type for each result keeps the compile time low.
  template <class Result>
  struct Handler {
    using cancellation_slot_type = asio::cancellation_slot;
    [[nodiscard]] cancellation_slot_type get_cancellation_slot() const noexcept {
      return call->has_slot ? call->signal.slot() : cancellation_slot_type();
    }

    void operator()(error_code error, Result result = {}) const {
      actor->on_completion(*call, error, [&] { check(error, std::move(result)); });
    }

    Actor* actor;
    Attempt* call;
    std::function<void(error_code, Result)> check;
  };

  Actor(Round& round, std::size_t side);

  /// Takes one random step.
  virtual void step() = 0;
  /// Called when no step is due. It must keep the peer going, and end this side once
  /// `is_out_of_steps()`.
  virtual void rest() = 0;
  /// Whether only a cancellation could complete `call` now.
  [[nodiscard]] virtual bool is_stuck(const Attempt& call) const = 0;
  [[nodiscard]] virtual std::string diagnostic() const = 0;

  Attempt& begin(Attempt::Queue queue, std::string name, std::unique_ptr<Buffers> buffers = {});

  /// `check` gets the result, after the checks that hold for every operation.
  template <class Result = std::monostate>
  Handler<Result> handler(Attempt& call,
                          std::type_identity_t<std::function<void(error_code, Result)>> check) {
    return {this, &call, std::move(check)};
  }

  /// Whether the operation was aborted, or its object was closed. Both have been checked.
  static bool was_turned_away(const Attempt& call, error_code error) {
    return call.after_close || error == asio::error::operation_aborted;
  }
  void expect_in_order(const Attempt& call);

  // Steps that every type has.
  void cancel_by_slot();
  template <class Object>
  void cancel_all(Object& object) {
    note("cancel()");
    object.cancel();
    for (Attempt* call : pending_) note_cancelled(*call);
  }
  template <class Object>
  void move(std::unique_ptr<Object>& object) {
    note("move");
    auto moved = std::make_unique<Object>(std::move(*object));
    expect(!object->is_open(), "an object that was moved from is closed");
    if (dice.one_in(2)) {
      *object = std::move(*moved);
    } else {
      object = std::move(moved);
    }
  }
  /// Closes or destroys the object.
  template <class Object>
  void close(std::unique_ptr<Object>& object) {
    if (dice.one_in(2)) {
      note("destroy");
      object.reset();
      steps_left_ = 0;
    } else {
      note("close()");
      object->close();
      expect(!object->is_open(), "close() closes");
    }
    note_closed();
  }

  void note(std::string text);
  void note_closed();
  /// Leaves only a few more steps, which try the object as it ends.
  void wind_down() { steps_left_ = std::min(steps_left_, dice.below(6)); }

  /// A size up to `most`, and up to the round's scale. Sizes shrink once many bytes have moved.
  std::size_t next_size(std::size_t most = largest_payload);

  [[nodiscard]] std::size_t pending(Attempt::Queue queue) const;
  [[nodiscard]] bool is_closed() const { return closed_; }
  [[nodiscard]] bool is_out_of_steps() const { return steps_left_ == 0; }
  [[nodiscard]] asio::any_io_executor executor() const { return round_.executor(side_); }

  static constexpr std::size_t most_steps = 120;
  Dice dice;

 private:
  [[nodiscard]] bool may_step() const;
  void on_completion(Attempt& call, error_code error, const std::function<void()>& check);
  void on_event(const std::function<void()>& work);
  void go_on();
  void change_memory_limit();
  void note_cancelled(Attempt& call);

  Round& round_;
  std::size_t side_;
  std::size_t steps_left_;
  std::size_t window_;  ///< The most outgoing operations at once.
  std::size_t bytes_left_;
  std::deque<Attempt> calls_;
  std::vector<Attempt*> pending_;
  std::array<std::size_t, 3> last_in_order_{};
  std::vector<std::string> history_;
  asio::steady_timer pause_;
  bool is_due_ = false;  ///< A post or the timer will call `go_on`.
  bool closed_ = false;
  bool failed_ = false;
  std::atomic<bool> busy_ = false;
};

}  // namespace asio_rdma::test
