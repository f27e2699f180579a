#include "random/round.hpp"

#include <unistd.h>

#include <charconv>
#include <cstdlib>
#include <iostream>
#include <thread>

#include "random/actor.hpp"

namespace asio_rdma::test {
namespace {

using PlainExecutor = asio::io_context::executor_type;

// Shorter than send_timeout and linger, so that a stall shows as what it is.
constexpr auto longest_silence = 20s;
constexpr unsigned watchdog_seconds_per_round = 120;

std::optional<std::uint64_t> number_from(const char* variable) {
  const char* value = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  if (value == nullptr) return std::nullopt;
  const std::string text = value;
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  REQUIRE_MESSAGE((error == std::errc() && *end == '\0'), std::string(variable),
                  " must be a whole number, not '", text, "'");
  return number;
}

}  // namespace

// Consecutive seeds go through all the ways to run, and through the scales, in turn.
Round::Round(std::uint64_t seed)
    : dice_(seed),
      way_(static_cast<Way>(seed % way_count)),
      scale_(
          std::array<std::size_t, 6>{300, 5000, 70'000, largest_payload, 5000, 400'000}[seed % 6]) {
  const bool two_contexts = way_ == Way::context_per_thread || way_ == Way::contexts_in_turn;
  for (const std::size_t side : {0U, 1U}) {
    const PlainExecutor plain = contexts_[two_contexts ? side : 0].get_executor();
    executors_[side] = plain;
    if (way_ == Way::strands || dice_.one_in(6)) executors_[side] = asio::make_strand(plain);
  }
}

std::string Round::describe() const {
  constexpr std::array<const char*, way_count> names{"run",
                                                     "run_one",
                                                     "poll",
                                                     "run_for",
                                                     "three threads with strands",
                                                     "a context a thread",
                                                     "two contexts on one thread"};
  return names[static_cast<std::size_t>(way_)] + (", up to " + std::to_string(scale_) + " bytes");
}

bool Round::runs_on_executor(std::size_t side) const {
  const asio::any_io_executor& executor = executors_[side];
  return executor.target_type() == typeid(PlainExecutor)
             ? executor.target<PlainExecutor>()->running_in_this_thread()
             : executor.target<asio::strand<PlainExecutor>>()->running_in_this_thread();
}

void Round::poll_for_setup() {
  bed_is_running = true;
  for (asio::io_context& context : contexts_) {
    context.restart();
    context.run_one_for(200us);
  }
  bed_is_running = false;
}

void Round::play(Actor& client, Actor& server) {
  for (asio::io_context& context : contexts_) context.restart();
  for (const auto& executor : executors_) set_polling(executor, random_polling(dice_));
  client.wake();
  server.wake();

  std::thread watchdog([this] { watch_for_hang(); });
  try {
    run_contexts();
  } catch (const std::exception& error) {
    fail(error.what());
  }
  {
    const std::lock_guard lock(mutex_);
    has_ended_ = true;
  }
  ended_.notify_one();
  watchdog.join();

  history_ = client.history() + server.history();
  if (!failure_.empty()) throw std::logic_error(failure_);
  expect(client.is_finished() && server.is_finished(),
         "a context has work until every handler has run");
}

void Round::run_contexts() {
  auto& [first, second] = contexts_;
  switch (way_) {
    case Way::run:
      first.run();
      break;
    case Way::run_one:
      while (!first.stopped()) first.run_one();
      break;
    case Way::poll:
      while (!first.stopped()) {
        if (first.poll() == 0) std::this_thread::yield();
      }
      break;
    case Way::run_for:
      while (!first.stopped()) first.run_for(std::chrono::microseconds(dice_.between(100, 3000)));
      break;
    case Way::strands: {
      const auto run = [this] { contexts_[0].run(); };
      const std::array<std::jthread, 2> others{std::jthread(run), std::jthread(run)};
      first.run();
      break;
    }
    case Way::context_per_thread: {
      const std::jthread other([this] { contexts_[1].run(); });
      first.run();
      break;
    }
    case Way::contexts_in_turn:
      while (!first.stopped() || !second.stopped()) {
        if (first.poll_one() + second.poll_one() == 0) std::this_thread::yield();
      }
      break;
  }
}

void Round::watch_for_hang() {
  std::unique_lock lock(mutex_);
  for (std::size_t seen = SIZE_MAX; seen != events_;) {
    seen = events_;
    if (ended_.wait_for(lock, longest_silence, [this] { return has_ended_; })) return;
  }
  lock.unlock();
  fail("the round hangs: no handler runs, and the contexts still have work");
}

void Round::fail(const std::string& reason) {
  const std::lock_guard lock(mutex_);
  if (failure_.empty()) failure_ = reason;
  for (asio::io_context& context : contexts_) context.stop();
}

Polling random_polling(Dice& dice) {
  return dice.pick<Polling>({Polling::events(), Polling::events(), Polling::adaptive(),
                             Polling::adaptive(2ms), Polling::busy()});
}

std::array<MessageSocket, 2> connect_message_sockets(Round& round) {
  const auto random_options = [&dice = round.dice()]() -> MessageOptions {
    return {.window = dice.pick({8, 12, 32, 200}),
            .frame_size = dice.pick({1000, 8192, 20'001}),
            .grant_threshold = dice.pick({0, 3000, 128 << 10, SIZE_MAX}),
            .shared_domain = dice.one_in(3),
            .tuning = {.max_inline_size = dice.pick({0, 64, 200})}};
  };
  MessageAcceptor acceptor(round.executor(1), {rdma_address(), 0}, random_options());
  MessageSocket socket(round.executor(0), random_options());
  const Outcome<MessageSocket> accepted;
  const Outcome<> connected;
  acceptor.async_accept(accepted);
  socket.async_connect(acceptor.local_endpoint(), connected);
  round.value_of(connected);
  return {std::move(socket), round.value_of(accepted)};
}

void play_rounds(void (*model)(Round&)) {
  using Clock = std::chrono::steady_clock;
  const std::uint64_t first = number_from("RANDOM_SEED").value_or(1);
  const std::optional<std::uint64_t> seconds = number_from("RANDOM_SECONDS");
  const std::uint64_t rounds = number_from("RANDOM_ROUNDS").value_or(seconds ? UINT64_MAX : 14);
  const Clock::time_point end =
      seconds ? Clock::now() + std::chrono::seconds(*seconds) : Clock::time_point::max();

  std::uint64_t played = 0;
  std::cout << "seeds:";
  for (; played < rounds && Clock::now() < end; ++played) {
    const std::uint64_t seed = first + played;
    // Beforehand, since a sanitizer ends the process without a word from the test.
    std::cout << ' ' << seed << std::flush;
    alarm(watchdog_seconds_per_round);
    Round round(seed);
    try {
      model(round);
    } catch (const std::exception& error) {
      std::cout << '\n' << round.history();
      FAIL("RANDOM_SEED=", seed, " (", round.describe(), "): ", std::string(error.what()));
    }
  }
  std::cout << '\n';
  CHECK(played != 0);
}

}  // namespace asio_rdma::test
