#include "random/connection_end.hpp"

namespace asio_rdma::test {
namespace {

ConnectionOptions random_connection_options(Round& round) {
  Dice& dice = round.dice();
  const std::size_t buffer_size = dice.one_in(3) ? dice.between(1, round.scale()) : round.scale();
  const std::size_t depth = buffer_size > 100'000 ? dice.between(1, 2) : dice.pick({1, 2, 7, 64});
  return {
      .send_depth = dice.pick({1, 2, 5, 16, 64}),
      .receive_depth = on_iwarp() ? depth + 1 : depth,
      .receive_buffer_size = buffer_size,
      .read_depth = dice.pick({1, 2, 16}),
      .tuning = {.max_inline_size = dice.pick({0, 64, 200}), .max_segments = dice.pick({1, 4, 16})},
  };
}

void play_connection(Round& round) {
  Dice& dice = round.dice();
  std::array options{random_connection_options(round), random_connection_options(round)};
  // At one end only: two ends that share a pool can starve each other.
  if (dice.one_in(4)) options.at(dice.below(2)).shared_receive_queue = true;

  Acceptor acceptor(round.executor(1), {rdma_address(), 0}, options[1]);
  Connector connector(round.executor(0), options[0]);
  const Outcome<Connection> accepted;
  const Outcome<Connection> connected;
  acceptor.async_accept(accepted);
  connector.async_connect(acceptor.local_endpoint(), connected);
  Connection client_connection = round.value_of(connected);
  Connection server_connection = round.value_of(accepted);

  // The greeting: on iWARP the client must send first.
  const Sized greeted;
  const Outcome<Message> greeting;
  client_connection.async_send(asio::const_buffer(), greeted);
  server_connection.async_receive_message(greeting);
  round.value_of(greeted);
  round.value_of(greeting);

  ConnectionEnd client(round, 0, std::move(client_connection), dice.one_in(3));
  ConnectionEnd server(round, 1, std::move(server_connection), dice.one_in(3));
  client.meet(server);
  server.meet(client);
  round.play(client, server);
  client.expect_delivered();
  server.expect_delivered();
}

}  // namespace

TEST_CASE("a Connection keeps its promises under any mix of calls" * only_rdma) {
  play_rounds(play_connection);
}

}  // namespace asio_rdma::test
