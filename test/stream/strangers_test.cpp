// A stream's handshake with peers that are something else, or that break the protocol.

#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

/// Grants 16 credits, and offers memory that does not exist.
Bytes hello_of_version(std::uint8_t version) {
  Bytes hello(40);
  hello[0] = version;
  hello[3] = 16;
  hello[23] = 2;
  hello[39] = 100;
  return hello;
}

}  // namespace

TEST_CASE_FIXTURE(Bed, "a stream that connects to something else says so at once" * only_rdma) {
  for (const auto& [reply, words] : {std::pair{Bytes(), "no hello"},  //
                                     std::pair{hello_of_version(2), "version 2"}}) {
    Acceptor acceptor(io, {rdma_address(), 0}, {.private_data = reply});
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Stream stream(io);
    const Outcome<> connected;
    stream.async_connect(acceptor.local_endpoint(), connected);
    CHECK(await(connected).error() == error::not_a_stream);
    CHECK_CONTAINS(stream.diagnostic(), words);
    CHECK_FALSE(stream.uses_rdma());
  }
}

TEST_CASE_FIXTURE(Streams,
                  "a StreamAcceptor tells other clients why not, and goes on" * only_rdma) {
  StreamAcceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  for (const auto& [request, words] : {std::pair{Bytes(), "no hello"},  //
                                       std::pair{hello_of_version(2), "version 2"}}) {
    const Outcome<Connection> refused =
        connect(acceptor.local_endpoint(), {.private_data = request});
    CHECK(refused.error() == error::rejected);
    CHECK_CONTAINS(std::string(refused.result().peer_private_data().view()), words);
  }
  CHECK_FALSE(accepted.done());
  Stream stream(io);
  const Outcome<> connected;
  stream.async_connect(acceptor.local_endpoint(), connected);
  REQUIRE(await(connected).error() == success);
  Stream served = value_of(accepted);
  check_usable(stream, served);
}

TEST_CASE_FIXTURE(Streams,
                  "a peer that breaks the protocol is cut off, and the rule is named" * only_rdma) {
  StreamAcceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  const Outcome<Route> resolved;
  Connector connector(io);
  connector.async_resolve(acceptor.local_endpoint(), resolved);
  Route route = value_of(resolved);

  // Its table must be real, or the stream's first announcement would end the connection.
  const MemoryRegion table = region_with(route.device().default_domain(), Bytes(32));
  const auto remote = table.remote().to_bytes();
  Bytes hello = hello_of_version(1);
  std::memcpy(&hello[8], &remote[0], 8);
  std::memcpy(&hello[16], &remote[16], 4);
  route.options().private_data = hello;
  const Outcome<Connection> connected;
  route.async_connect(connected);
  Connection liar = value_of(connected);
  Stream stream = value_of(accepted);

  const std::uint32_t unknown_kind = 1U << 29;
  if (on_iwarp()) {
    send(liar, asio::buffer(&unknown_kind, 4));
  } else {
    write(liar, {}, {}, {.immediate = unknown_kind});
  }
  CHECK(read_up_to(stream, 1).error == error::protocol_violation);
  CHECK_CONTAINS(stream.diagnostic(), "unknown kind 1");
}

TEST_CASE_FIXTURE(Bed, "a stream's connect can be refused, cancelled and can expire") {
  asio::io_context never_run;
  std::optional<StreamAcceptor> silent(std::in_place, never_run, Endpoint(rdma_address(), 0));
  const Endpoint server = silent->local_endpoint();
  Stream stream(io);
  asio::cancellation_signal signal;
  const Outcome<> cancelled;
  const Outcome<> second;
  stream.async_connect(server, asio::bind_cancellation_slot(signal.slot(), cancelled));
  stream.async_connect(server, second);
  signal.emit(asio::cancellation_type::terminal);
  CHECK(await(second).error() == asio::error::already_started);
  CHECK(await(cancelled).error() == asio::error::operation_aborted);

  const Outcome<> expired;
  // The kernel answers a TCP client, whether the server accepts or not.
  stream.expires_after(on_tcp() ? 0ms : 50ms);
  stream.async_connect(server, expired);
  CHECK(await(expired).error() == asio::error::timed_out);

  silent.reset();
  const Outcome<> refused;
  stream.expires_never();
  stream.async_connect(server, refused);
  CHECK(await(refused).error() == asio::error::connection_refused);
  CHECK_CONTAINS(stream.diagnostic(), std::to_string(server.port()));
}

}  // namespace asio_rdma::test
