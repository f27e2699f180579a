#include "random/actor.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::size_t history_lines = 60;

/// Set while either end's code runs on this thread, and so during all its calls into the library.
thread_local bool is_in_actor = false;

}  // namespace

Actor::Actor(Round& round, std::size_t side)
    : dice(round.dice().word()),
      round_(round),
      side_(side),
      steps_left_(dice.between(most_steps / 4, most_steps)),
      window_(dice.pick({1, 3, 10, 40, most_steps})),
      bytes_left_(std::max<std::size_t>(round.scale() * 3 / 2, 1 << 20)),
      pause_(round.executor(side)) {}

void Actor::wake() {
  asio::post(executor(), [this] { on_event([] {}); });
}

Attempt& Actor::begin(Attempt::Queue queue, std::string name, std::unique_ptr<Buffers> buffers) {
  Attempt& call = calls_.emplace_back();
  call.number = calls_.size();
  call.queue = queue;
  call.name = "#" + std::to_string(call.number) + " " + std::move(name);
  call.buffers = std::move(buffers);
  call.has_slot = dice.one_in(2);
  call.after_close = closed_;
  pending_.push_back(&call);
  note(call.buffers ? call.name + ": " + call.buffers->describe() : call.name);
  return call;
}

void Actor::on_completion(Attempt& call, error_code error, const std::function<void()>& check) {
  on_event([&] {
    note("  " + call.name + " -> " + (error ? error.message() : "success"));
    expect(!std::exchange(call.done, true), "a handler runs once");
    std::erase(pending_, &call);
    if (call.after_close) {
      expect_error(error, asio::error::bad_descriptor);
    } else if (call.must_abort) {
      expect_error(error, asio::error::operation_aborted);
    } else if (error == asio::error::operation_aborted) {
      expect(call.cancelled || call.cut_by_close, "only a cancellation or a close aborts");
    }
    check();
    call.buffers.reset();
  });
}

void Actor::on_event(const std::function<void()>& work) {
  if (is_in_actor) return round_.fail("a handler ran inside a call of the program's");
  if (!round_.runs_on_executor(side_)) return round_.fail("a handler ran off its executor");
  if (busy_.exchange(true)) return round_.fail("two handlers of one end ran at once");
  is_in_actor = true;
  round_.note_progress();
  try {
    if (!failed_) {
      work();
      go_on();
    }
  } catch (const std::exception& error) {
    failed_ = true;
    round_.fail((side_ == 0 ? "client: " : "server: ") + std::string(error.what()));
  }
  is_in_actor = false;
  busy_ = false;
}

bool Actor::may_step() const { return steps_left_ != 0 && pending(Attempt::outgoing) < window_; }

void Actor::go_on() {
  for (std::size_t burst = dice.pick({0, 1, 1, 2, 12}); burst != 0 && may_step(); --burst) {
    --steps_left_;
    if (dice.one_in(100)) set_polling(executor(), random_polling(dice));
    step();
  }
  if (is_due_) return;
  if (!may_step()) return rest();

  is_due_ = true;
  const auto resume = [this](auto...) { on_event([this] { is_due_ = false; }); };
  if (!dice.one_in(5)) return asio::post(executor(), resume);
  // Lets traffic arrive while this end may have nothing pending.
  pause_.expires_after(std::chrono::microseconds(dice.size(4000)));
  if (round_.is_squeezed() && dice.one_in(2)) change_memory_limit();
  pause_.async_wait(resume);
}

void Actor::change_memory_limit() {
  const std::size_t limit = dice.pick({0, 200 << 10, SIZE_MAX, SIZE_MAX});
  note("limit pinned memory to " + std::to_string(limit));
  const bool has_grown = pinned_memory().used > 100 << 10;
  set_pinned_memory_limit(limit);
  // The buffers' next review, which gives them back, is to fall among the next steps.
  if (limit == 0 && has_grown) pause_.expires_after(1ms * dice.between(400, 510));
}

void Actor::expect_in_order(const Attempt& call) {
  expect(std::exchange(last_in_order_[call.queue], call.number) < call.number,
         "operations complete in the order begun");
}

void Actor::cancel_by_slot() {
  if (calls_.empty()) return;
  // A signal for an operation that has completed must touch no other.
  Attempt& call = pending_.empty() || dice.one_in(5) ? calls_[dice.below(calls_.size())]
                                                     : *pending_[dice.below(pending_.size())];
  if (!call.has_slot) return;
  note("signal " + call.name);
  using Type = asio::cancellation_type;
  call.signal.emit(dice.pick<Type>({Type::terminal, Type::partial, Type::total}));
  if (!call.done) note_cancelled(call);
}

void Actor::note_cancelled(Attempt& call) {
  call.cancelled = true;
  call.must_abort = call.must_abort || (!closed_ && is_stuck(call));
}

void Actor::note_closed() {
  closed_ = true;
  wind_down();
  for (Attempt* call : pending_) {
    call->cut_by_close = true;
    if (call->buffers) call->buffers->withdraw();
  }
}

std::size_t Actor::next_size(std::size_t most) {
  most = std::min({most, round_.scale(), std::max<std::size_t>(bytes_left_, 5000)});
  const std::size_t size = dice.size(most);
  bytes_left_ -= std::min(bytes_left_, size);
  return size;
}

std::size_t Actor::pending(Attempt::Queue queue) const {
  return static_cast<std::size_t>(std::count_if(
      pending_.begin(), pending_.end(), [&](const Attempt* call) { return call->queue == queue; }));
}

void Actor::note(std::string text) { history_.push_back(std::move(text)); }

std::string Actor::history() const {
  std::string text = side_ == 0 ? "The client's last steps:\n" : "The server's last steps:\n";
  const std::size_t first = history_.size() - std::min(history_.size(), history_lines);
  for (std::size_t line = first; line < history_.size(); ++line) {
    text += "  " + history_[line] + '\n';
  }
  for (const Attempt* call : pending_) text += "  still pending: " + call->name + '\n';
  return text + "  diagnostic: " + diagnostic() + '\n';
}

}  // namespace asio_rdma::test
