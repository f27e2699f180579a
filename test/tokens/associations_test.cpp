
#include "tokens/every_operation.hpp"

namespace asio_rdma::test {
namespace {

struct Ledger {
  std::size_t allocations = 0;
  std::size_t bytes_held = 0;
};

template <class T>
struct CountingAllocator {
  using value_type = T;

  explicit CountingAllocator(Ledger& counts) noexcept : ledger(&counts) {}
  template <class Other>
  CountingAllocator(const CountingAllocator<Other>& other) noexcept : ledger(other.ledger) {}

  T* allocate(std::size_t count) {
    ++ledger->allocations;
    ledger->bytes_held += count * sizeof(T);
    return std::allocator<T>().allocate(count);
  }
  void deallocate(T* memory, std::size_t count) noexcept {
    ledger->bytes_held -= count * sizeof(T);
    std::allocator<T>().deallocate(memory, count);
  }
  friend bool operator==(const CountingAllocator&, const CountingAllocator&) = default;

  Ledger* ledger;
};

/// What one operation must do to its handler, and whether it has.
struct Expectations {
  std::function<bool()> on_right_executor;
  Ledger ledger;
  asio::cancellation_signal signal;
  std::optional<error_code> outcome;
};

/// A handler that can only be moved, and only be called as an rvalue.
class StrictHandler {
 public:
  explicit StrictHandler(Expectations& expected)
      : expected_(std::make_unique<Expectations*>(&expected)) {}

  using allocator_type = CountingAllocator<void>;
  using cancellation_slot_type = asio::cancellation_slot;
  [[nodiscard]] allocator_type get_allocator() const {
    return allocator_type((*expected_)->ledger);
  }
  [[nodiscard]] cancellation_slot_type get_cancellation_slot() const {
    return (*expected_)->signal.slot();
  }

  void operator()(error_code error, auto&&...) && {
    Expectations& expected = **expected_;
    CHECK_MESSAGE(bed_is_running, "it ran inside the call that began it");
    CHECK_MESSAGE(!expected.outcome, "it ran twice");
    CHECK(expected.on_right_executor());
    CHECK(expected.ledger.allocations > 0);
    CHECK_MESSAGE(expected.ledger.bytes_held == 0, "its memory was not freed first");
    expected.outcome = error;
  }

 private:
  std::unique_ptr<Expectations*> expected_;
};

struct StrandHandler : StrictHandler {
  using executor_type = asio::strand<asio::io_context::executor_type>;
  [[nodiscard]] executor_type get_executor() const { return strand; }

  executor_type strand;
};

}  // namespace

TEST_CASE("every operation keeps Asio's rules for a callback with an allocator and a slot") {
  for_every_operation([](Bed& bed, auto start) {
    Expectations expected;
    expected.on_right_executor = [&] { return bed.io.get_executor().running_in_this_thread(); };
    start(StrictHandler(expected));
    bed.run_until([&] { return expected.outcome.has_value(); });
    expected.signal.emit(asio::cancellation_type::all);
    return *expected.outcome;
  });
}

TEST_CASE("every operation holds work on a bound executor, and completes there") {
  for_every_operation([](Bed& bed, auto start) {
    Bed other;
    const auto strand = asio::make_strand(other.io);
    Expectations expected;
    expected.on_right_executor = [&] { return strand.running_in_this_thread(); };
    start(StrandHandler{StrictHandler(expected), strand});

    other.io.poll();
    CHECK_FALSE(other.io.stopped());
    wait_for([&] {
      bed.run_for(0s);
      other.run_for(0s);
      return expected.outcome.has_value();
    });
    other.io.poll();
    CHECK(other.io.stopped());
    return *expected.outcome;
  });
}

TEST_CASE("handlers default to the object's executor, even if that is a strand" * only_rdma) {
  Bed bed;
  const auto accepting = asio::make_strand(bed.io);
  const auto serving = asio::make_strand(bed.io);
  Acceptor acceptor(accepting, {rdma_address(), 0});
  Connection server;
  bool received = false;
  acceptor.async_accept(serving, [&](error_code, Connection connection) {
    CHECK(accepting.running_in_this_thread());
    server = std::move(connection);
    server.async_receive_message([&](error_code error, Message) {
      CHECK(error == success);
      CHECK(serving.running_in_this_thread());
      received = true;
    });
  });
  Connection client = bed.value_of(bed.connect(acceptor.local_endpoint()));
  bed.send(client, {});
  bed.run_until([&] { return received; });
}

}  // namespace asio_rdma::test
