#include "engine/engine.hpp"

#include <asio_rdma/detail/initiate.hpp>
#include <future>
#include <latch>
#include <list>
#include <random>

#include "support/checks.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

/// An object whose operations complete when the test says so.
class Gate final : public IoObject {
 public:
  static std::shared_ptr<Gate> make(const asio::any_io_executor& executor) {
    auto gate = std::make_shared<Gate>(executor);
    locked(gate, [](Gate& self) { self.retain(); });
    return gate;
  }
  explicit Gate(const asio::any_io_executor& executor)
      : IoObject(engine_of(executor)), deadline([this] { open(); }), io_(executor) {}

  template <class Handler>
  void async_wait(Handler handler) {
    initiate<Operation>(io_, std::move(handler), [this](Operation& operation) {
      const Lock held = begin(operation);
      waiting_.push(operation);
    });
  }

  void open() { complete_all(waiting_, {}); }
  void close() { fail(Failure(asio::error::operation_aborted, "closed")); }
  void cancel(Cancellation which) override { cancel_in(waiting_, which, OperationKind::other); }
  void fail(const Failure& failure) override {
    complete_all(waiting_, failure.code());
    call.abandon();
    deadline.clear();
    release();
  }

  Deadline deadline;
  BlockingCall call;
  std::string steps;

 private:
  void on_visit() override { steps += "on_visit "; }

  IoExecutor io_;
  OperationQueue<> waiting_;
};

}  // namespace

TEST_CASE("the engine calls handlers in order, never inside a call, and then lets run() return") {
  asio::io_context io;
  const auto gate = Gate::make(io.get_executor());
  std::string order;
  for (const char name : {'a', 'b', 'c'})
    gate->async_wait([&, name](error_code) { order += name; });
  locked(gate, &Gate::open);
  CHECK(order.empty());
  io.run();
  CHECK(order == "abc");
}

TEST_CASE("a visit comes before the handlers, and one that a handler requests follows them") {
  asio::io_context io;
  const auto gate = Gate::make(io.get_executor());
  for (int count = 0; count < 2; ++count) {
    gate->async_wait([&](error_code) {
      gate->steps += "handler ";
      locked(gate, &Gate::request_visit);
    });
  }
  locked(gate, &Gate::open);
  io.run();
  CHECK(gate->steps == "on_visit handler handler on_visit ");
}

TEST_CASE("a closed object goes with its handle, and its handlers still run") {
  asio::io_context io;
  auto gate = Gate::make(io.get_executor());
  const std::weak_ptr<Gate> weak = gate;
  error_code result;
  gate->async_wait([&](error_code error) { result = error; });
  locked(gate, &Gate::close);
  gate.reset();
  io.run();
  CHECK(result == asio::error::operation_aborted);
  CHECK(weak.expired());
}

TEST_CASE("a context's end destroys pending handlers uncalled, even one that owns its object") {
  std::weak_ptr<Gate> weak;
  bool called = false;
  {
    asio::io_context io;
    const auto gate = Gate::make(io.get_executor());
    weak = gate;
    gate->async_wait([gate, &called](error_code) { called = true; });
  }
  CHECK(weak.expired());
  CHECK_FALSE(called);
}

TEST_CASE("a signal cancels its own operation alone, in any order, and a late one does nothing") {
  constexpr std::size_t count = 200;
  asio::io_context io;
  const auto gate = Gate::make(io.get_executor());
  std::vector<asio::cancellation_signal> signals(count);
  std::vector<std::size_t> completed;
  const auto wait = [&](std::size_t index) {
    gate->async_wait(asio::bind_cancellation_slot(
        signals[index].slot(), [&, index](error_code) { completed.push_back(index); }));
  };
  std::vector<std::size_t> order;
  for (std::size_t index = 0; index < count; ++index) wait(order.emplace_back(index));
  std::shuffle(order.begin(), order.end(), std::mt19937(1));
  for (const std::size_t index : order) signals[index].emit(asio::cancellation_type::total);
  io.run();
  CHECK(completed == order);

  completed.clear();
  wait(0);
  for (std::size_t index = 1; index < count; ++index)
    signals[index].emit(asio::cancellation_type::all);
  io.restart();
  io.poll();
  CHECK(completed.empty());
}

TEST_CASE("a deadline completes an operation on a context that has nothing else to do") {
  asio::io_context io;
  const auto gate = Gate::make(io.get_executor());
  const Clock::time_point due = Clock::now() + 5ms;
  Clock::time_point called;
  gate->async_wait([&](error_code) { called = Clock::now(); });
  locked(gate, [&](Gate& self) { self.engine().deadlines().set(self.deadline, due); });
  io.run();
  CHECK(called >= due);
}

TEST_CASE("a deadline holds after an earlier one has thrown") {
  asio::io_context io;
  const auto gate = Gate::make(io.get_executor());
  Deadline throwing([] { throw std::bad_alloc(); });
  bool called = false;
  gate->async_wait([&](error_code) { called = true; });
  locked(gate, [&](Gate& self) {
    self.engine().deadlines().set(throwing, Clock::now());
    self.engine().deadlines().set(self.deadline, Clock::now() + 5ms);
  });
  CHECK_THROWS_AS(io.run(), std::bad_alloc);
  io.run();
  CHECK(called);
}

TEST_CASE("a failure that cannot be explained for lack of memory is still a failure") {
  const auto late = [] { return Failure(asio::error::timed_out, "late"); };
  CHECK(verbs::explained(late).code() == asio::error::timed_out);
  CHECK(verbs::explained([]() -> Failure { throw std::bad_alloc(); }).code() ==
        asio::error::no_memory);
}

TEST_CASE("a blocking call's result is taken on the context's thread, which needs no locks") {
  asio::io_context io(ASIO_RDMA_ASIO_MACRO(CONCURRENCY_HINT_UNSAFE));
  const auto gate = Gate::make(io.get_executor());
  gate->async_wait([](error_code) {});
  std::thread::id caller;
  std::thread::id taker;
  error_code error;
  locked(gate, [&](Gate& self) {
    self.call.start(
        self.engine(), BlockingPool::this_machine,
        [&] {
          caller = std::this_thread::get_id();
          throw std::bad_alloc();
        },
        [&](const std::optional<Failure>& failure) {
          taker = std::this_thread::get_id();
          error = failure->code();
          self.open();
        });
  });
  io.run();
  CHECK(caller != std::this_thread::get_id());
  CHECK(taker == std::this_thread::get_id());
  CHECK(error == asio::error::no_memory);
}

TEST_CASE("a blocking call's result is not lost when taking another's throws") {
  asio::io_context io;
  const std::array gates{Gate::make(io.get_executor()), Gate::make(io.get_executor())};
  int taken = 0;
  for (const auto& gate : gates) {
    gate->async_wait([](error_code) {});
    locked(gate, [&](Gate& self) {
      self.call.start(
          self.engine(), BlockingPool::this_machine, [] {},
          [&](const std::optional<Failure>&) {
            self.open();
            if (++taken == 1) throw std::bad_alloc();
          });
    });
  }
  // Once later tasks hold all of those threads, both results wait together.
  const auto later = std::make_shared<std::latch>(BlockingPool::threads_for_this_machine);
  for (std::size_t count = 0; count < BlockingPool::threads_for_this_machine; ++count) {
    BlockingPool::instance().submit(BlockingPool::this_machine,
                                    [later] { later->arrive_and_wait(); });
  }
  later->wait();
  CHECK_THROWS_AS(io.run(), std::bad_alloc);
  io.run();
  CHECK(taken == 2);
}

TEST_CASE("calls that wait for one peer take only their share of the pool") {
  BlockingPool& pool = BlockingPool::instance();
  std::promise<void> answer;
  const auto begun = std::make_shared<std::latch>(BlockingPool::threads_for_one_peer);
  const std::shared_future<void> answered = answer.get_future();
  std::list<BlockingPool::Ticket> tickets;
  for (int count = 0; count < 100; ++count) {
    tickets.push_back(pool.submit("silent", [begun, answered] {
      begun->count_down();
      answered.wait();
    }));
  }
  begun->wait();
  for (const char* other : {"healthy", BlockingPool::this_machine}) {
    const auto ran = std::make_shared<std::promise<void>>();
    pool.submit(other, [ran] { ran->set_value(); });
    ran->get_future().wait();
  }
  const auto withdrawn = std::count_if(tickets.begin(), tickets.end(),
                                       [&](const auto& each) { return !!pool.withdraw(each); });
  CHECK(withdrawn == 100 - BlockingPool::threads_for_one_peer);
  answer.set_value();
}

TEST_CASE("a handler that blocks on one strand of a thread_pool holds up no other strand") {
  asio::thread_pool pool(2);
  const auto first = Gate::make(asio::make_strand(pool));
  const auto second = Gate::make(asio::make_strand(pool));
  std::promise<void> other_ran;
  std::future_status status = std::future_status::deferred;
  second->async_wait([&](error_code) { other_ran.set_value(); });
  first->async_wait([&](error_code) {
    locked(second, &Gate::open);
    status = other_ran.get_future().wait_for(30s);
  });
  locked(first, &Gate::open);
  pool.join();
  CHECK(status == std::future_status::ready);
}

}  // namespace asio_rdma::detail
