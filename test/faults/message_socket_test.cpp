// A message socket on a bad link.

#include "faults/server.hpp"
#include "support/message_sockets.hpp"

namespace asio_rdma::test {
namespace {

struct LinkedSockets : MessageSockets {
  explicit LinkedSockets(const MessageOptions& options)
      : MessageSockets(options, options, Link::path()) {}
};

}  // namespace

TEST_CASE("send and destroy delivers every message, with delay and traffic the other way") {
  Link link;
  link.impair("delay 5ms");
  for (int round = 0; round < 4; ++round) {
    CAPTURE(round);
    LinkedSockets sockets({});
    MessageSocket& sender = round % 2 == 0 ? sockets.client : sockets.server;
    MessageSocket& receiver = round % 2 == 0 ? sockets.server : sockets.client;
    for (int count = 0; count < 4; ++count) sockets.start_send(receiver, 100'000);
    for (std::size_t size = 60'000; size < 60'004; ++size) {
      sockets.value_of(sockets.start_send(sender, size));
    }
    sender = MessageSocket(sockets.io);
    for (std::size_t size = 60'000; size < 60'004; ++size) sockets.check_receives(receiver, size);
    CHECK(sockets.error_of_receive(receiver) == asio::error::eof);
  }
}

TEST_CASE("a message socket notices a dead link, whatever it waits for") {
  Link link;
  LinkedSockets sockets({.send_timeout = impatient.send_timeout,
                         .keepalive = impatient.keepalive,
                         .tuning = impatient.tuning});
  sockets.check_usable();
  link.black_out();
  SUBCASE("a receive") { CHECK(sockets.error_of_receive(sockets.client) == silence()); }
  SUBCASE("an offer") {
    CHECK(sockets.await(sockets.start_send(sockets.client, 300'000)).error() == silence());
  }
  SUBCASE("a close") {
    sockets.value_of(sockets.start_send(sockets.client, 4));
    CHECK(sockets.await(sockets.start_close(sockets.client)).error() == silence());
  }
}

}  // namespace asio_rdma::test
