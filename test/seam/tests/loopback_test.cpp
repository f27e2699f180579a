#include "seam/tests/seam.hpp"
#include "support/message_sockets.hpp"

namespace asio_rdma::test {

TEST_CASE("a server on loopback rejects another host's request that states a local address") {
  if (transport_lacks("a source address that is only the client's word")) return;
  const Seam seam({.settings = {.foreign_path = true}});
  Bed bed;
  const Endpoint loopback(asio::ip::address_v4::loopback(), 0);
  Acceptor acceptor(bed.io, loopback);
  StreamAcceptor streams(bed.io, loopback);
  MessageAcceptor messages(bed.io, loopback);
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  streams.async_accept(Outcome<Stream>());
  messages.async_accept(Outcome<MessageSocket>());

  CHECK(bed.connect(acceptor.local_endpoint()).error() == error::rejected);
  Stream stream(bed.io);
  MessageSocket socket(bed.io);
  const Outcome<> stream_connected;
  const Outcome<> socket_connected;
  stream.async_connect(streams.local_endpoint(), stream_connected);
  socket.async_connect(messages.local_endpoint(), socket_connected);
  CHECK(bed.await(stream_connected).error() == error::rejected);
  CHECK(bed.await(socket_connected).error() == error::rejected);

  seam.follow({});
  Connection client = bed.value_of(bed.connect(acceptor.local_endpoint()));
  Connection server = bed.value_of(accepted);
  bed.check_usable(client, server);
}

}  // namespace asio_rdma::test
