// Sockets and acceptors that two processes hold after fork().

#include "faults/support/child.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {

TEST_CASE_TEMPLATE("a child that destroys all it inherited leaves its parent untouched", Socket,
                   Stream, MessageSocket) {
  for (const bool notifies : {false, true}) {
    CAPTURE(notifies);
    Bytes room(1);
    TwoContexts<Socket> ends;
    asio::io_context& io = ends.near->io;
    const Outcome<Socket> accepted;
    ends.acceptor->async_accept(accepted);
    const Sized received = begin_receive(ends.server, room);
    ends.near->run_for(1ms);

    if (notifies) io.notify_fork(asio::io_context::fork_prepare);
    Child child([&] {
      if (notifies) io.notify_fork(asio::io_context::fork_child);
      ends.client = {};
      ends.server = {};
      ends.acceptor.reset();
      ends.near.reset();
      return 0;
    });
    if (notifies) io.notify_fork(asio::io_context::fork_parent);
    REQUIRE(child.wait() == 0);

    Socket second(ends.far.io);
    second.async_connect(ends.acceptor->local_endpoint(), Outcome<>());
    begin_send(ends.client, asio::buffer("y", 1));
    ends.run_both_until([&] { return accepted.done() && received.done(); });
    CHECK(accepted.error() == success);
    CHECK(received.error() == success);
    CHECK(room[0] == 'y');
    ends.check_carries(ends.server, ends.client);
  }
}

TEST_CASE("a child that destroys a Connection and an Acceptor leaves its parent untouched" *
          only_rdma) {
  Pair pair;
  std::optional<Acceptor> acceptor(std::in_place, pair.io, Endpoint(rdma_address(), 0));
  const Outcome<Connection> accepted;
  acceptor->async_accept(accepted);
  pair.check_usable();
  Child child([&] {
    pair.client = {};
    pair.server = {};
    acceptor.reset();
    return 0;
  });
  REQUIRE(child.wait() == 0);
  Connection client = pair.value_of(pair.connect(acceptor->local_endpoint()));
  Connection server = pair.value_of(accepted);
  pair.check_usable(client, server);
  pair.check_usable();
}

TEST_CASE("on TCP a child serves a stream that its parent has closed") {
  for (const bool notifies : {true, false}) {
    CAPTURE(notifies);
    TwoContexts<Stream> ends({.fallback = {.policy = TransportPolicy::tcp_only}});
    asio::io_context& io = ends.near->io;
    if (notifies) io.notify_fork(asio::io_context::fork_prepare);
    Child child([&] {
      if (notifies) io.notify_fork(asio::io_context::fork_child);
      ends.client = {};
      Bytes room(1);
      for (int round = 0; round < 3; ++round) {
        if (ends.near->await(begin_receive(ends.server, room)).error()) return 1;
        if (ends.near->await(begin_send(ends.server, asio::buffer(room))).error()) return 2;
      }
      ends.server.close();
      ends.near->run_dry();
      return 0;
    });
    if (notifies) io.notify_fork(asio::io_context::fork_parent);
    ends.server.close();
    // Without notify_fork, Asio lets only one of the processes run the context.
    if (notifies) ends.near->run_dry();

    ends.client.expires_after(10s);
    for (const Bytes& question : {Bytes{1}, Bytes{2}, Bytes{3}}) {
      ends.far.run_for(10ms);  // So that the child has to wait.
      Bytes answer(1);
      ends.far.value_of(begin_send(ends.client, asio::buffer(question)));
      ends.far.value_of(begin_receive(ends.client, answer));
      CHECK(answer == question);
    }
    Bytes rest;
    CHECK(receive_rest(ends.far, ends.client, rest) == asio::error::eof);
    CHECK(child.wait() == 0);
  }
}

}  // namespace asio_rdma::test
