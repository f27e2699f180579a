#include <stdexcept>

#include "support/bed.hpp"

namespace asio_rdma::test {

TEST_CASE("connections one after another work, and then an idle context lets go of the device") {
  Bed bed;
  Acceptor acceptor(bed.io, Endpoint(rdma_address(), 0));
  const auto connect_and_close = [&] {
    Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connection client = bed.value_of(bed.connect(acceptor.local_endpoint()));
    Connection server = bed.value_of(accepted);
    bed.check_usable(client, server);
    // Its completion is left behind in the queue that the next connection gets.
    client.async_send(asio::buffer("x", 1), Sized());
  };
  const std::string listening = settled_resources();
  for (int count = 0; count < 5; ++count) connect_and_close();
  CHECK(settled_resources() == listening);
}

TEST_CASE("a handler that throws loses none of the handlers polled with it") {
  const std::string before = settled_resources();
  {
    Pair pair;
    std::size_t calls = 0;
    for (int count = 0; count < 10; ++count) {
      const auto throwing = [&](error_code error, auto) {
        CHECK(error == success);
        ++calls;
        throw std::runtime_error("from a handler");
      };
      pair.server.async_receive_message(throwing);
      pair.client.async_send(asio::buffer("x", 1), throwing);
    }
    for (std::size_t throws = 1; throws <= 20; ++throws) {
      pair.io.restart();
      CHECK_THROWS_AS(pair.io.run(), std::runtime_error);
      CHECK(calls == throws);
    }
    pair.io.run();
    pair.check_usable();
    for (int count = 0; count < 10; ++count) pair.client.async_send(asio::buffer("x", 1), Sized());
  }
  CHECK(settled_resources() == before);
}

TEST_CASE("a handler may destroy its object, and the object's other handlers still run") {
  Pair pair;
  auto connection = std::make_unique<Connection>(std::move(pair.server));
  const Outcome<Message> second;
  connection->async_receive_message([&](error_code, Message) { connection.reset(); });
  connection->async_receive_message(second);
  pair.send(pair.client, {});
  CHECK(pair.await(second).error() == asio::error::operation_aborted);

  auto acceptor = std::make_unique<Acceptor>(pair.io, Endpoint(rdma_address(), 0));
  const Outcome<Connection> next;
  acceptor->async_accept([&](error_code, Connection accepted) {
    acceptor.reset();
    pair.server = std::move(accepted);
  });
  acceptor->async_accept(next);
  pair.client = pair.value_of(pair.connect(acceptor->local_endpoint()));
  CHECK(pair.await(next).error() == asio::error::operation_aborted);
  pair.check_usable();
}

TEST_CASE("destroying a context drops its pending handlers uncalled, and all that they own") {
  const std::string before = settled_resources();
  struct Session {
    Connection client;
    Connection server;
    Acceptor acceptor;
    Acceptor silent;
    Connector connector;
    MemoryRegion memory;
  };
  std::weak_ptr<Session> watched;
  bool called = false;
  {
    Pair pair;
    const Endpoint any(rdma_address(), 0);
    MemoryRegion memory = MemoryRegion::allocate(pair.client.domain(), 1 << 20, all_access);
    const auto session = std::make_shared<Session>(
        Session{std::move(pair.client), std::move(pair.server), Acceptor(pair.io, any),
                Acceptor(pair.io, any), Connector(pair.io), std::move(memory)});
    watched = session;
    const auto cycle = [&called, session](auto&&...) { called = true; };

    session->connector.async_connect(session->silent.local_endpoint(), cycle);
    ConnectRequest request = pair.next_request(session->silent);
    request.async_accept(cycle);
    session->connector.async_connect("localhost", "7471", cycle);
    session->acceptor.async_accept(cycle);
    session->acceptor.async_next_request(cycle);
    session->server.async_receive_message(cycle);
    session->server.async_wait_disconnect(cycle);
    session->client.async_write(session->memory.buffer(), session->memory.remote(), cycle);
    session->client.async_disconnect(cycle);
    Connection(pair.io).async_disconnect(cycle);
  }
  CHECK(watched.expired());
  CHECK_FALSE(called);
  CHECK(settled_resources() == before);
}

TEST_CASE("a move takes the pending operations along, and leaves a closed object behind") {
  Pair pair;
  const Outcome<Message> pending;
  pair.server.async_receive_message(pending);
  Connection moved = std::move(pair.server);
  // NOLINTBEGIN(bugprone-use-after-move)
  CHECK_FALSE(pair.server.is_open());
  CHECK((pair.server.get_executor() == moved.get_executor()));
  CHECK(pair.receive(pair.server).error() == asio::error::bad_descriptor);
  pair.send(pair.client, {});
  CHECK(pair.await(pending).error() == success);

  moved = Connection();
  CHECK(pair.receive(pair.client).error() == asio::error::eof);

  Acceptor first(pair.io, {rdma_address(), 0});
  Acceptor second(pair.io, {rdma_address(), 0});
  const Endpoint replaced = second.local_endpoint();
  second = std::move(first);
  const Outcome<Connection> accepted;
  first.async_accept(accepted);
  // NOLINTEND(bugprone-use-after-move)
  CHECK(pair.await(accepted).error() == asio::error::bad_descriptor);
  CHECK(pair.connect(replaced).error() == asio::error::connection_refused);
  CHECK(second.is_open());
}

TEST_CASE("a connection accepted onto another context is served by that one alone") {
  for (const bool look_first : {false, true}) {
    Bed serving;
    Bed connecting;
    Connection client;
    Connection server;
    {
      Bed accepting;
      Acceptor acceptor(accepting.io, {rdma_address(), 0});
      Connector connector(connecting.io);
      const Outcome<Connection> connected;
      const Outcome<Connection> accepted;
      connector.async_connect(acceptor.local_endpoint(), connected);
      if (look_first) {
        acceptor.async_next_request([&](error_code, ConnectRequest request) {
          request.async_accept(serving.io, accepted);
        });
      } else {
        acceptor.async_accept(serving.io.get_executor(), accepted);
      }
      // The serving context does not run yet, just as it need not for a TCP socket.
      wait_for([&] {
        connecting.run_for(0s);
        accepting.run_for(0s);
        return connected.done() && accepted.done();
      });
      client = connecting.value_of(connected);
      server = accepting.value_of(accepted);
    }
    CHECK((server.get_executor() == asio::any_io_executor(serving.io.get_executor())));
    REQUIRE(connecting.send(client, asio::buffer("over", 4)).error() == success);
    CHECK(text_of(serving.value_of(serving.receive(server)).data()) == "over");
    CHECK(connecting.disconnect(client).error() == success);
    CHECK(serving.receive(server).error() == asio::error::eof);
  }
}

}  // namespace asio_rdma::test
