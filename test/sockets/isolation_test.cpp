// Nothing of one connection reaches another.

#include <algorithm>

#include "support/two_contexts.hpp"

namespace asio_rdma::test {

TEST_CASE("a granted buffer loses its old bytes without the peer's help" * only_rdma) {
  const Bytes message(1 << 20, 1);
  Bytes room(message.size() + 1, 0xee);
  TwoContexts<MessageSocket> ends({.grant_threshold = 128 << 10});
  begin_send(ends.client, asio::buffer(message));
  const Sized size;
  ends.server.async_next_size(size);
  ends.run_both_until([&] { return size.done(); });
  const Sized received = begin_receive(ends.server, room);
  wait_for([&] {
    ends.near->run_for(1ms);
    return std::find(room.begin(), room.end(), 0xee) == room.end() - 1;
  });
  ends.run_both_until([&] { return received.done(); });
  room.resize(received.result());
  CHECK((room == message));
}

TEST_CASE("an exception at one connection's completion loses no other connection's" * only_rdma) {
  bool throws = false;
  Bed near;
  Bed far;
  const auto trace = [&](const TraceEvent& event) {
    if (event.kind == TraceEvent::Kind::completion && std::exchange(throws, false)) {
      throw std::logic_error("from the trace");
    }
  };
  set_trace(near.io, trace, TraceLevel::transfers);
  Acceptor acceptor(near.io, {rdma_address(), 0});
  Connector connector(far.io);
  const std::array<Outcome<Connection>, 3> served;
  const std::array<Outcome<Connection>, 3> calling;
  const std::array<Outcome<Message>, 3> receives;
  for (std::size_t index = 0; index < served.size(); ++index) {
    acceptor.async_accept(served[index]);
    connector.async_connect(acceptor.local_endpoint(), calling[index]);
    run_both_until(near, far, [&] { return served[index].done() && calling[index].done(); });
    served[index].result().async_receive_message(receives[index]);
  }
  // A read is answered only behind the send. So the completions pile up, and one poll takes all.
  const MemoryRegion region = region_with(served[0].result().domain(), Bytes(1));
  Bytes byte(1);
  for (const Outcome<Connection>& each : calling) {
    REQUIRE(far.send(each.result(), asio::buffer("x", 1)).error() == success);
    REQUIRE(far.read(each.result(), asio::buffer(byte), region.remote()).error() == success);
  }
  throws = true;
  CHECK_THROWS_AS(near.run_dry(), std::logic_error);
  CHECK(near.await(receives[0]).error() == asio::error::connection_aborted);
  CHECK(near.await(receives[1]).error() == success);
  CHECK(near.await(receives[2]).error() == success);
}

}  // namespace asio_rdma::test
