
#include "support/bed.hpp"

// clang-format off
#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(experimental/awaitable_operators.hpp)
// clang-format on

namespace asio_rdma::test {
namespace {

template <class Result = std::monostate>
struct Cancellable {
  auto token() { return asio::bind_cancellation_slot(signal.slot(), outcome); }
  void emit(asio::cancellation_type type = asio::cancellation_type::total) { signal.emit(type); }

  Outcome<Result> outcome;
  asio::cancellation_signal signal;
};

}  // namespace

TEST_CASE("cancelling one receive leaves the others, and loses no message") {
  Pair pair;
  std::array<Cancellable<Message>, 3> receives;
  for (auto& receive : receives) pair.server.async_receive_message(receive.token());
  receives[1].emit();
  CHECK(pair.await(receives[1].outcome).error() == asio::error::operation_aborted);
  for (const char* text : {"a", "b"}) pair.send(pair.client, asio::buffer(text, 1));
  CHECK(text_of(pair.value_of(receives[0].outcome).data()) == "a");
  CHECK(text_of(pair.value_of(receives[2].outcome).data()) == "b");

  for (auto& receive : receives) {
    receive.emit(asio::cancellation_type::terminal);
  }
  pair.check_usable();
}

TEST_CASE("a posted send runs to its end, and one that waits is cancelled without effect") {
  for (const bool by_slot : {true, false}) {
    Pair pair({.send_depth = 1});
    Cancellable<std::size_t> posted;
    Cancellable<std::size_t> waiting;
    pair.client.async_send(asio::buffer("posted", 6), posted.token());
    pair.client.async_send(asio::buffer("waiting", 7), waiting.token());
    if (by_slot) {
      posted.emit(asio::cancellation_type::terminal);
      waiting.emit();
    } else {
      pair.client.cancel();
    }
    CHECK(pair.value_of(posted.outcome) == 6);
    CHECK(pair.await(waiting.outcome).error() == asio::error::operation_aborted);
    CHECK(text_of(pair.value_of(pair.receive(pair.server)).data()) == "posted");
    pair.check_usable();
  }
}

TEST_CASE("a write that is posted in part is finished, not cut short") {
  Pair pair({.send_depth = 1});
  const Bytes bytes = pattern(1 << 20);
  const MemoryRegion remote =
      MemoryRegion::allocate(pair.server.domain(), bytes.size(), all_access);
  const Sized written;
  pair.client.async_write(asio::buffer(bytes), remote.remote(), written);
  pair.client.cancel();
  CHECK(pair.value_of(written) == bytes.size());
  CHECK(pair.disconnect(pair.client).error() == success);
  CHECK((bytes_of(remote.buffer()) == bytes));
}

TEST_CASE("a cancelled disconnect or wait leaves the connection up") {
  Pair pair;
  Cancellable<> disconnect;
  Cancellable<> wait;
  pair.client.async_disconnect(disconnect.token());
  pair.client.async_wait_disconnect(wait.token());
  disconnect.emit();
  wait.emit();
  CHECK(pair.await(disconnect.outcome).error() == asio::error::operation_aborted);
  CHECK(pair.await(wait.outcome).error() == asio::error::operation_aborted);
  pair.check_usable();
}

TEST_CASE("a cancelled accept keeps its client for the next one") {
  Bed bed;
  Acceptor acceptor(bed.io, {rdma_address(), 0});
  bool replied = false;
  set_trace(bed.io, [&](const TraceEvent& event) { replied |= event.name == "rdma_accept"; });
  Cancellable<Connection> first;
  acceptor.async_accept(first.token());
  Connector connector(bed.io);
  const Outcome<Connection> connected;
  connector.async_connect(acceptor.local_endpoint(), connected);
  bed.run_until([&] { return replied; });
  set_trace(bed.io, nullptr);
  first.emit();
  Connection client = bed.value_of(connected);

  // On iWARP the handshake can be over in the same turn, and then the signal comes too late.
  Outcome<Connection> accepted = bed.await(first.outcome);
  if (accepted.error() != success) {
    CHECK(accepted.error() == asio::error::operation_aborted);
    acceptor.async_accept(accepted = {});
  }
  Connection server = bed.value_of(accepted);
  bed.check_usable(client, server);
}

TEST_CASE("a connection goes to the next accept, whichever context that names") {
  Bed bed;
  auto first = std::make_unique<Bed>();
  Bed second;
  Acceptor acceptor(bed.io, {rdma_address(), 0});
  bool asked = false;
  bool begun = false;
  set_trace(bed.io, [&](const TraceEvent& event) {
    asked |= event.name.ends_with("REQUEST");
    begun |= asked && event.name == "ibv_create_cq";
  });
  Connector connector(bed.io);
  const Outcome<Connection> connected;
  connector.async_connect(acceptor.local_endpoint(), connected);
  {
    // The turn that begins the server's handshake cannot finish it.
    const Outcome<Connection> cancelled;
    acceptor.async_accept(first->io, cancelled);
    bed.run_until([&] { return begun; });
    set_trace(bed.io, nullptr);
    acceptor.cancel();
    REQUIRE(bed.await(cancelled).error() == asio::error::operation_aborted);
  }
  Connection client = bed.value_of(connected);
  REQUIRE(bed.send(client, asio::buffer("early", 5)).error() == success);
  first.reset();

  const Outcome<Connection> accepted;
  acceptor.async_accept(second.io, accepted);
  Connection server = bed.value_of(accepted);
  const Outcome<Message> early;
  server.async_receive_message(early);
  // Soft-iWARP may have overlooked the message, and then needs the client's next probe.
  for (; !early.done(); second.run_for(1ms)) bed.run_for(1ms);
  CHECK(text_of(second.value_of(early).data()) == "early");
  REQUIRE(bed.send(client, asio::buffer("late", 4)).error() == success);
  CHECK(text_of(second.value_of(second.receive(server)).data()) == "late");
}

TEST_CASE("a connect ignores total cancellation, and obeys terminal, cancel() and destruction") {
  Bed bed;
  Acceptor silent(bed.io, {rdma_address(), 0});
  auto connector = std::make_unique<Connector>(bed.io);
  std::array<Cancellable<Connection>, 3> connects;
  const auto aborted = [&](std::size_t index) {
    return bed.await(connects[index].outcome).error() == asio::error::operation_aborted;
  };
  connector->async_connect(silent.local_endpoint(), connects[0].token());
  connector->async_connect("localhost", std::to_string(silent.local_endpoint().port()),
                           connects[1].token());
  connects[0].emit();
  const ConnectRequest request = bed.next_request(silent);
  CHECK_FALSE(connects[0].outcome.done());
  connects[0].emit(asio::cancellation_type::terminal);
  CHECK(aborted(0));
  CHECK_FALSE(connects[1].outcome.done());
  connector->cancel();
  CHECK(aborted(1));
  connector->async_connect(silent.local_endpoint(), connects[2].token());
  connector.reset();
  CHECK(aborted(2));
}

TEST_CASE("a receive raced against a timer is safe to repeat") {
  using namespace asio::experimental::awaitable_operators;
  Pair pair;
  std::vector<std::size_t> winners;
  const auto race = [&]() -> asio::awaitable<void> {
    asio::steady_timer timer(pair.io);
    for (const auto limit : {1ms, 60'000ms}) {
      timer.expires_after(limit);
      const auto winner = co_await (pair.server.async_receive_message(asio::use_awaitable) ||
                                    timer.async_wait(asio::use_awaitable));
      winners.push_back(winner.index());
      co_await pair.client.async_send(asio::const_buffer());
    }
  };
  bool finished = false;
  asio::co_spawn(pair.io, race, [&](const std::exception_ptr& error) {
    CHECK_FALSE(error);
    finished = true;
  });
  pair.run_until([&] { return finished; });
  CHECK(winners == std::vector<std::size_t>{1, 0});
}

}  // namespace asio_rdma::test
