// Shutting down, closing, aborting and expiry, and what the peer sees of each.

#include "support/message_sockets.hpp"

namespace asio_rdma::test {

TEST_CASE("without deadlines, run() returns after a handler's last send or last receive") {
  MessageSockets sockets({.send_timeout = 0s, .keepalive = 0s});
  Bytes room(8);
  // Among these counts is one whose last receive makes a credit due.
  for (std::size_t count = 1; count <= 12; ++count) {
    for (const bool answers : {false, true}) {
      for (std::size_t sent = 0; sent != count; ++sent) sockets.start_send(sockets.client, 8);
      sockets.run_dry();
      std::size_t received = 0;
      const Sized answered;
      std::function<void(error_code, std::size_t)> on_message = [&](error_code error, std::size_t) {
        CHECK(error == success);
        if (++received != count)
          return sockets.server.async_receive(asio::buffer(room), on_message);
        if (answers) sockets.server.async_send(asio::buffer(room), Sized(answered));
      };
      sockets.server.async_receive(asio::buffer(room), on_message);
      sockets.run_dry();
      CHECK(received == count);
      CHECK(answered.done() == answers);
      if (answers)
        CHECK(sockets.value_of(sockets.start_receive(sockets.client)).data().size() == 8);
    }
  }
}

TEST_CASE_FIXTURE(MessageSockets, "a receive with nothing begun is cancelled without effect") {
  asio::cancellation_signal signal;
  Bytes room(10);
  const Sized first;
  server.async_receive(asio::buffer(room), asio::bind_cancellation_slot(signal.slot(), first));
  const Sized size = start_next_size(server);
  const Outcome<Message> message = start_receive(server);
  signal.emit(asio::cancellation_type::total);
  CHECK(await(first).error() == asio::error::operation_aborted);
  CHECK_FALSE(size.done());
  server.cancel();
  CHECK(await(size).error() == asio::error::operation_aborted);
  CHECK(await(message).error() == asio::error::operation_aborted);
  check_usable();
}

TEST_CASE("shutdown_send gives eof after all sends begun, and the other direction goes on") {
  MessageSockets sockets(either_way());
  for (const std::size_t size : {300'000U, 1U, 0U}) sockets.start_send(sockets.client, size);
  sockets.client.shutdown(MessageSocket::shutdown_send);
  CHECK(sockets.await(sockets.start_send(sockets.client, 1)).error() == asio::error::broken_pipe);
  for (const std::size_t size : {300'000U, 1U, 0U}) sockets.check_receives(sockets.server, size);
  CHECK(sockets.error_of_receive(sockets.server) == asio::error::eof);
  CHECK(sockets.await(sockets.start_next_size(sockets.server)).error() == asio::error::eof);
  sockets.start_send(sockets.server, 200'000);
  sockets.check_receives(sockets.client, 200'000);
}

TEST_CASE_FIXTURE(MessageSockets, "shutdown_receive gives eof here, and this end can still send") {
  const Outcome<Message> pending = start_receive(server);
  server.shutdown(MessageSocket::shutdown_receive);
  CHECK(await(pending).error() == asio::error::eof);
  CHECK(error_of_receive(server) == asio::error::eof);
  start_send(server, 200'000);
  check_receives(client, 200'000);
}

TEST_CASE("async_close finishes the pending sends, and aborts the receives") {
  MessageSockets sockets(either_way());
  const Outcome<Message> pending = sockets.start_receive(sockets.client);
  const Sized large = sockets.start_send(sockets.client, 300'000);
  sockets.start_send(sockets.client, 2);
  const Outcome<> closed = sockets.start_close(sockets.client);
  CHECK_FALSE(sockets.client.is_open());
  CHECK(sockets.await(pending).error() == asio::error::operation_aborted);
  sockets.check_receives(sockets.server, 300'000);
  sockets.check_receives(sockets.server, 2);
  CHECK(sockets.error_of_receive(sockets.server) == asio::error::eof);
  CHECK(sockets.await(closed).error() == success);
  CHECK(large.error() == success);
  CHECK(sockets.client.diagnostic() == "");
}

TEST_CASE_FIXTURE(MessageSockets, "messages sent before a close are received, and then eof") {
  for (std::size_t size = 0; size < 20; ++size) value_of(start_send(client, size));
  SUBCASE("close") { client.close(); }
  SUBCASE("async_close") { CHECK(await(start_close(client)).error() == success); }
  SUBCASE("the destructor") { client = MessageSocket(io); }
  run_dry();
  for (std::size_t size = 0; size < 20; ++size) check_receives(server, size);
  CHECK(error_of_receive(server) == asio::error::eof);
  CHECK(await(start_close(server)).error() == success);
}

TEST_CASE_FIXTURE(MessageSockets, "a closed socket refuses operations, and may connect again") {
  client.close();
  CHECK(await(start_send(client, 1)).error() == asio::error::bad_descriptor);
  CHECK(error_of_receive(client) == asio::error::bad_descriptor);
  CHECK(thrown_by([&] { client.skip(); }).code == asio::error::bad_descriptor);
  MessageAcceptor acceptor(io, {rdma_address(), 0});
  server = join(client, acceptor);
  check_usable();
}

TEST_CASE_FIXTURE(MessageSockets, "after abort the peer has the whole messages, then a reset") {
  start_send(client, 10);
  start_send(client, 20'000);
  check_receives(server, 10);
  CHECK(value_of(start_next_size(server)) == 20'000);
  const Outcome<Message> pending = start_receive(client);
  client.abort();
  CHECK(await(pending).error() == asio::error::operation_aborted);
  check_receives(server, 20'000);
  CHECK(error_of_receive(server) == asio::error::connection_reset);
  CHECK(await(start_send(server, 1)).error() != success);
}

TEST_CASE_FIXTURE(MessageSockets, "a receive that passes its expiry closes the socket") {
  server.expires_after(20ms);
  SUBCASE("receive") { CHECK(error_of_receive(server) == asio::error::timed_out); }
  SUBCASE("next_size") { CHECK(await(start_next_size(server)).error() == asio::error::timed_out); }
  CHECK_FALSE(server.is_open());
  CHECK(error_of_receive(client) == asio::error::eof);
}

TEST_CASE("a context that ends with operations pending destroys their handlers") {
  const auto token = std::make_shared<int>();
  const Bytes bytes(300'000);
  {
    MessageSockets sockets;
    const auto socket = std::make_shared<MessageSocket>(std::move(sockets.client));
    socket->async_send(asio::buffer(bytes), [socket, token](error_code, std::size_t) {});
    socket->async_receive_message([socket, token](error_code, Message) {});
  }
  CHECK(token.use_count() == 1);
}

}  // namespace asio_rdma::test
