// A message socket on RDMA with peers that are something else, or that break the protocol.

#include <boost/endian/conversion.hpp>

#include "support/message_sockets.hpp"

namespace asio_rdma::test {
TEST_SUITE_BEGIN("rdma");

namespace {

/// A window of 32, frames of 8 KiB, 128 KiB without an offer, and 1 GiB at most.
Bytes message_hello(std::uint8_t version = 2) {
  return {'A', 'R', 'M', 'C', version, 0, 0, 32, 0, 0, 32, 0, 0, 2, 0, 0, 0, 0, 0, 0, 64, 0, 0, 0};
}

/// A peer that speaks the protocol by hand, on a `Connection`.
class HandPlayedPeer {
 public:
  enum Kind : std::uint8_t { more = 2, offer = 3, grant = 5, pull = 6, written = 7, credit = 11 };

  HandPlayedPeer(MessageSockets& bed, MessageAcceptor& acceptor) : bed_(bed) {
    const Outcome<MessageSocket> accepted;
    acceptor.async_accept(accepted);
    connection = bed.value_of(bed.connect(
        acceptor.local_endpoint(), {.private_data = message_hello(), .receive_buffer_size = 8208}));
    served = bed.value_of(accepted);
    say(credit);
  }

  void say(Kind kind, std::uint32_t length = 0, const Bytes& body = {}) {
    Bytes frame{kind, 0, 0, 32, 0, 14, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0};
    boost::endian::store_big_u32(&frame[12], length);
    frame.insert(frame.end(), body.begin(), body.end());
    bed_.send(connection, asio::buffer(frame));
  }
  void say_offer(std::uint64_t size) {
    Bytes body(8);
    boost::endian::store_big_u64(body.data(), size);
    say(offer, 0, body);
  }
  RemoteBuffer hear_grant() {
    const Bytes frame = bytes_of(bed_.value_of(bed_.receive(connection)).data());
    REQUIRE(frame.size() == 28);
    REQUIRE(frame[0] == grant);
    return {.address = boost::endian::load_big_u64(&frame[16]),
            .size = boost::endian::load_big_u32(&frame[12]),
            .key = boost::endian::load_big_u32(&frame[24])};
  }

  /// The adapter must refuse the write, which ends the connection.
  void check_refused(const RemoteBuffer& target) {
    const Sized wrote = bed_.write(connection, asio::buffer(Bytes(target.size, 0xee)), target);
    // The disconnect that follows the refusal can overtake it.
    if (!on_iwarp()) CHECK(wrote.error() != success);
    CHECK(bed_.receive(connection).error() != success);
  }

  Connection connection;
  MessageSocket served;

 private:
  MessageSockets& bed_;
};

struct Served : MessageSockets {
  MessageAcceptor acceptor{io, {rdma_address(), 0}, {.grant_threshold = 1000, .send_timeout = 2s}};
};

}  // namespace

TEST_CASE_FIXTURE(Bed, "a message socket that connects to something else says so at once") {
  MessageSocket socket(io);
  const auto connect_to = [&](const Endpoint& server) {
    const Outcome<> connected;
    socket.async_connect(server, connected);
    return await(connected).error();
  };
  for (const auto& [reply, words] :
       {std::pair{Bytes(), "no MessageSocket's hello"},
        std::pair{message_hello(1), "version 1, and this end's has version 2"}}) {
    Acceptor acceptor(io, {rdma_address(), 0}, {.private_data = reply});
    acceptor.async_accept(Outcome<Connection>());
    CHECK(connect_to(acceptor.local_endpoint()) == error::not_a_message_socket);
    CHECK_CONTAINS(socket.diagnostic(), words);
    CHECK_FALSE(socket.is_open());
  }

  StreamAcceptor streams(io, {rdma_address(), 0});
  streams.async_accept(Outcome<Stream>());
  const error_code refusal = connect_to(streams.local_endpoint());
  CHECK(refusal == error::rejected);
  CHECK_CONTAINS(socket.diagnostic(), "tream");
}

TEST_CASE_FIXTURE(Served, "a MessageAcceptor tells other clients why not, and goes on") {
  const Outcome<MessageSocket> accepted;
  acceptor.async_accept(accepted);
  for (const auto& [request, words] :
       {std::pair{Bytes(), "no MessageSocket's hello"},
        std::pair{message_hello(1), "version 1, and this end's has version 2"}}) {
    const Outcome<Connection> refused =
        connect(acceptor.local_endpoint(), {.private_data = request});
    CHECK(refused.error() == error::rejected);
    CHECK_CONTAINS(std::string(refused.result().peer_private_data().view()), words);
  }
  Stream stream(io);
  const Outcome<> refused;
  stream.async_connect(acceptor.local_endpoint(), refused);
  CHECK(await(refused).error() == error::rejected);
  CHECK_CONTAINS(stream.diagnostic(), "MessageSocket");
  CHECK_FALSE(accepted.done());

  MessageSocket socket(io);
  socket.async_connect(acceptor.local_endpoint(), Outcome<>());
  MessageSocket served = value_of(accepted);
  check_usable(socket, served);
}

TEST_CASE_FIXTURE(Served, "a peer that breaks the protocol is cut off, and the rule is named") {
  HandPlayedPeer peer(*this, acceptor);
  const Outcome<Message> received = start_receive(peer.served);
  const char* rule = "";
  SUBCASE("MORE") {
    peer.say(HandPlayedPeer::more);
    rule = "MORE without FIRST";
  }
  SUBCASE("an absurd size") {
    peer.say_offer(std::uint64_t{1} << 60);
    rule = "above max_message_size";
  }
  CHECK(await(received).error() == error::protocol_violation);
  CHECK_CONTAINS(peer.served.diagnostic(), rule);
  CHECK(receive(peer.connection).error() != success);
}

TEST_CASE_FIXTURE(Served, "a key opens only the message's bytes, to one peer, and only once") {
  HandPlayedPeer peer(*this, acceptor);
  const Transfer received = start_receive(peer.served, 3000);
  peer.say_offer(2000);
  const RemoteBuffer granted = peer.hear_grant();
  REQUIRE(granted.size == 2000);
  REQUIRE(write(peer.connection, asio::buffer(pattern(2000, 2000)), granted).error() == success);

  SUBCASE("after its use") {
    peer.say(HandPlayedPeer::written, 2000);
    check_has(received, 2000);
    peer.check_refused(granted);
  }
  SUBCASE("one byte past it") {
    peer.check_refused({granted.address + 2000, 1, granted.key});
    CHECK(await(received).error() != success);
  }
  SUBCASE("by another client") {
    HandPlayedPeer other(*this, acceptor);
    other.check_refused(granted);
    peer.say(HandPlayedPeer::written, 2000);
    check_has(received, 2000);
  }
  CHECK(std::ranges::count(*received.bytes, 0xee) == std::ranges::count(pattern(2000, 2000), 0xee));
  CHECK(std::all_of(received.bytes->begin() + 2000, received.bytes->end(), std::logical_not()));
}

TEST_CASE_FIXTURE(Served, "a peer that stalls in the middle of a message meets send_timeout") {
  HandPlayedPeer peer(*this, acceptor);
  Sized stalled;
  SUBCASE("a sender") {
    stalled = start_receive(peer.served, 3000);
    peer.say_offer(2000);
  }
  SUBCASE("a receiver") {
    stalled = start_send(peer.served, 300'000);
    value_of(receive(peer.connection));
    peer.say(HandPlayedPeer::pull, 10);
  }
  CHECK(await(stalled).error() == asio::error::timed_out);
  CHECK_CONTAINS(peer.served.diagnostic(), "send_timeout");
}

TEST_SUITE_END();
}  // namespace asio_rdma::test
