
#include "tokens/every_operation.hpp"

#include ASIO_RDMA_ASIO(as_tuple.hpp)
#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(use_awaitable.hpp)
#include ASIO_RDMA_ASIO(use_future.hpp)

namespace asio_rdma::test {

static_assert(std::is_trivially_copyable_v<ConnectionOptions>);
static_assert(std::is_trivially_copyable_v<PostOptions>);
static_assert(std::is_trivially_copyable_v<StreamOptions>);
static_assert(std::is_aggregate_v<ConnectionOptions> && std::is_aggregate_v<Tuning>);

template <class T>
concept MoveOnly = std::is_nothrow_move_constructible_v<T> &&
    std::is_nothrow_move_assignable_v<T> && !std::is_copy_constructible_v<T>;
static_assert(MoveOnly<Connection> && MoveOnly<Acceptor> && MoveOnly<Connector> &&
              MoveOnly<Route> && MoveOnly<ConnectRequest> && MoveOnly<Message> &&
              MoveOnly<MemoryRegion> && MoveOnly<Stream> && MoveOnly<StreamAcceptor> &&
              MoveOnly<CallSocket> && MoveOnly<Call> && MoveOnly<Reply>);
static_assert(std::is_trivially_copyable_v<CallOptions> && std::is_trivially_copyable_v<CallParts>);

namespace {

template <class Coroutine>
error_code run_coroutine(Bed& bed, Coroutine coroutine) {
  std::optional<error_code> outcome;
  asio::co_spawn(bed.io, coroutine, [&](const std::exception_ptr& thrown) {
    outcome = thrown_by([&] { return thrown ? (std::rethrow_exception(thrown), 0) : 0; }).code;
  });
  bed.run_until([&] { return outcome.has_value(); });
  return *outcome;
}

}  // namespace

TEST_CASE("every operation works with use_awaitable") {
  for_every_operation([](Bed& bed, auto start) {
    return run_coroutine(
        bed, [&]() -> asio::awaitable<void> { co_await start(asio::use_awaitable_t<>()); });
  });
}

TEST_CASE("every operation works with deferred, and does nothing until it is launched") {
  for_every_operation([](Bed& bed, auto start) {
    static_cast<void>(start(asio::deferred_t()));
    auto operation = start(asio::deferred_t());
    std::optional<error_code> outcome;
    std::move(operation)([&](error_code error, auto&&...) { outcome = error; });
    bed.run_until([&] { return outcome.has_value(); });
    return *outcome;
  });
}

TEST_CASE("every operation works with use_future") {
  for_every_operation([](Bed& bed, auto start) {
    auto future = start(asio::use_future_t<>());
    bed.run_until([&] { return future.wait_for(0s) == std::future_status::ready; });
    return thrown_by([&] { return future.get(), 0; }).code;
  });
}

TEST_CASE("without a token an operation can be awaited, with its arguments copied" * only_rdma) {
  Bed bed;
  const auto conversation = [&]() -> asio::awaitable<void> {
    Acceptor acceptor(bed.io, {rdma_address(), 0});
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connector connector(bed.io);
    auto connect = connector.async_connect(rdma_address().to_string(),
                                           std::to_string(acceptor.local_endpoint().port()));
    Connection client = co_await std::move(connect);
    auto send = client.async_send(std::vector{asio::buffer("to", 2), asio::buffer("ken", 3)},
                                  {.fence = true});
    CHECK(co_await std::move(send) == 5);
    co_await client.async_disconnect();
    const auto [error, size] =
        co_await client.async_send(asio::const_buffer(), asio::as_tuple(asio::deferred));
    CHECK(error == asio::error::shut_down);
  };
  CHECK(run_coroutine(bed, conversation) == success);
}

}  // namespace asio_rdma::test
