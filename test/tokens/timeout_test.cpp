#include "support/bed.hpp"

// clang-format off
#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(experimental/awaitable_operators.hpp)
// clang-format on

namespace asio_rdma::test {
namespace {

asio::awaitable<std::optional<Message>> receive_within(Connection& connection,
                                                       std::chrono::milliseconds patience) {
  using namespace asio::experimental::awaitable_operators;
  asio::steady_timer timer(connection.get_executor(), patience);
  auto first = co_await (connection.async_receive_message(asio::use_awaitable) ||
                         timer.async_wait(asio::use_awaitable));
  if (first.index() == 1) co_return std::nullopt;
  co_return std::get<0>(std::move(first));
}

}  // namespace

TEST_CASE_FIXTURE(Pair, "a receive that loses to a timer loses no message" * only_rdma) {
  const auto text_within = [&](std::chrono::milliseconds patience) {
    std::optional<std::string> text;
    asio::co_spawn(io, receive_within(server, patience),
                   [&](const std::exception_ptr& thrown, const std::optional<Message>& message) {
                     CHECK_FALSE(thrown);
                     text = message ? text_of(message->data()) : "none";
                   });
    run_until([&] { return text.has_value(); });
    return text;
  };
  CHECK(text_within(10ms) == "none");
  send(client, asio::buffer("late", 4));
  CHECK(text_within(1h) == "late");
}

}  // namespace asio_rdma::test
