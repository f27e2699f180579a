#pragma once

#include "support/call_sockets.hpp"

namespace asio_rdma::test {

template <class Driver>
void for_every_rdma_operation(Driver drive) {
  Pair pair;
  const MemoryRegion remote = MemoryRegion::allocate(pair.server.domain(), 8, all_access);
  Bytes local(8);
  Connection& client = pair.client;
  const auto check = [&](const char* name, auto start, error_code expected = success) {
    INFO(std::string(name));
    CHECK(drive(pair, start) == expected);
  };
  const auto peer_sends = [&] { pair.server.async_send(asio::const_buffer(), Sized()); };
  const error_code atomic =
      pair.client.device().limits().atomics ? success : asio::error::operation_not_supported;

  check("send",
        [&](auto token) { return client.async_send(asio::buffer(local), std::move(token)); });
  check("write", [&](auto token) {
    return client.async_write(asio::buffer(local), remote.remote(), std::move(token));
  });
  check("read", [&](auto token) {
    return client.async_read(asio::buffer(local), remote.remote(), std::move(token));
  });
  check(
      "fetch_add",
      [&](auto token) { return client.async_fetch_add(remote.remote(), 1, std::move(token)); },
      atomic);
  check(
      "compare_swap",
      [&](auto token) {
        return client.async_compare_swap(remote.remote(), 1, 2, std::move(token));
      },
      atomic);
  check("register", [&](auto token) {
    return async_register(pair.io, client.domain(), asio::buffer(local), std::move(token));
  });
  peer_sends();
  check("receive",
        [&](auto token) { return client.async_receive(asio::buffer(local), std::move(token)); });
  peer_sends();
  check("receive_message",
        [&](auto token) { return client.async_receive_message(std::move(token)); });
  const auto disconnect = [&](auto token) { return client.async_disconnect(std::move(token)); };
  check("disconnect", disconnect);
  check("wait_disconnect",
        [&](auto token) { return pair.server.async_wait_disconnect(std::move(token)); });
  client = Connection(pair.io);
  check("an operation of an empty object", disconnect, asio::error::bad_descriptor);

  Acceptor acceptor(pair.io, {rdma_address(), 0});
  Connector connector(pair.io);
  const Endpoint server = acceptor.local_endpoint();
  std::vector<Outcome<Connection>> peers;
  const auto peer_connects = [&] { connector.async_connect(server, peers.emplace_back()); };
  const auto keep_accepted = [&] { acceptor.async_accept(peers.emplace_back()); };

  keep_accepted();
  check("connect", [&](auto token) { return connector.async_connect(server, std::move(token)); });
  pair.await(peers.back());
  keep_accepted();
  check("connect by name", [&](auto token) {
    return connector.async_connect("localhost", std::to_string(server.port()), std::move(token));
  });
  pair.await(peers.back());
  check("resolve", [&](auto token) { return connector.async_resolve(server, std::move(token)); });

  const Outcome<Route> resolved;
  connector.async_resolve(server, resolved);
  Route route = pair.value_of(resolved);
  keep_accepted();
  check("Route::connect", [&](auto token) { return route.async_connect(std::move(token)); });
  pair.await(peers.back());

  peer_connects();
  check("accept", [&](auto token) { return acceptor.async_accept(std::move(token)); });
  peer_connects();
  check("next_request", [&](auto token) { return acceptor.async_next_request(std::move(token)); });
  peer_connects();
  ConnectRequest request = pair.next_request(acceptor);
  check("ConnectRequest::accept",
        [&](auto token) { return request.async_accept(std::move(token)); });

  if (lacks_datagrams()) return;
  DatagramSocket socket(pair.io, {rdma_address(), 0});
  const Outcome<DatagramPeer> self;
  socket.async_resolve(socket.local_endpoint(), self);
  check("DatagramSocket::resolve", [&](auto token) {
    return socket.async_resolve(socket.local_endpoint(), std::move(token));
  });
  check("send_to", [&, peer = pair.value_of(self)](auto token) {
    return socket.async_send_to(asio::buffer(local), peer, std::move(token));
  });
  check("DatagramSocket::receive_message",
        [&](auto token) { return socket.async_receive_message(std::move(token)); });
}

template <class Driver>
void for_every_socket_operation(Driver drive) {
  Bed bed;
  Bytes local(8);
  const auto check = [&](const char* name, auto start) {
    INFO(std::string(name));
    CHECK(drive(bed, start) == success);
  };

  StreamAcceptor stream_acceptor(bed.io, {rdma_address(), 0});
  Stream calling(bed.io);
  Stream serving(bed.io);
  const Outcome<> stream_accepted;
  stream_acceptor.async_accept(serving, stream_accepted);
  check("Stream::connect", [&](auto token) {
    return calling.async_connect(stream_acceptor.local_endpoint(), std::move(token));
  });
  bed.await(stream_accepted);
  check("write_some", [&](auto token) {
    return calling.async_write_some(asio::buffer(local), std::move(token));
  });
  check("read_some",
        [&](auto token) { return serving.async_read_some(asio::buffer(local), std::move(token)); });
  check("Stream::close", [&](auto token) { return calling.async_close(std::move(token)); });
  calling.async_connect(stream_acceptor.local_endpoint(), Outcome<>());
  check("StreamAcceptor::accept",
        [&](auto token) { return stream_acceptor.async_accept(std::move(token)); });

  MessageAcceptor message_acceptor(bed.io, {rdma_address(), 0});
  MessageSocket sender(bed.io);
  MessageSocket receiver(bed.io);
  const Outcome<> messages_accepted;
  message_acceptor.async_accept(receiver, messages_accepted);
  check("MessageSocket::connect", [&](auto token) {
    return sender.async_connect(message_acceptor.local_endpoint(), std::move(token));
  });
  bed.await(messages_accepted);
  sender.async_send(asio::const_buffer(), Sized());
  check("MessageSocket::send",
        [&](auto token) { return sender.async_send(asio::buffer(local), std::move(token)); });
  check("next_size", [&](auto token) { return receiver.async_next_size(std::move(token)); });
  check("MessageSocket::receive_message",
        [&](auto token) { return receiver.async_receive_message(std::move(token)); });
  check("MessageSocket::receive",
        [&](auto token) { return receiver.async_receive(asio::buffer(local), std::move(token)); });
  check("MessageSocket::close", [&](auto token) { return sender.async_close(std::move(token)); });
  sender.async_connect(message_acceptor.local_endpoint(), Outcome<>());
  check("MessageAcceptor::accept",
        [&](auto token) { return message_acceptor.async_accept(std::move(token)); });
}

template <class Driver>
void for_every_call_operation(Driver drive) {
  CallSockets ends;
  Bytes local(8);
  const auto check = [&](const char* name, auto start) {
    INFO(std::string(name));
    CHECK(drive(ends, start) == success);
  };

  ends.server.async_next_call(
      [](error_code, Call call) { call.async_reply(call.head(), Outcome<>()); });
  check("call",
        [&](auto token) { return ends.client.async_call(asio::buffer(local), std::move(token)); });
  ends.start_call(1, 8);
  Call call = ends.next_call();
  check("receive_body",
        [&](auto token) { return call.async_receive_body(asio::buffer(local), std::move(token)); });
  check("reply",
        [&](auto token) { return call.async_reply(asio::buffer(local), std::move(token)); });
  ends.start_call(2);
  check("next_call", [&](auto token) { return ends.server.async_next_call(std::move(token)); });
  ends.run_dry();
  check("drain", [&](auto token) { return ends.server.async_drain(std::move(token)); });
}

/// Gives each `async_` function to `drive`, as a function of a token, with a name and with what the
/// peer must do so that it succeeds. `drive` returns once it has completed, with its error.
template <class Driver>
void for_every_operation(Driver drive) {
  for_every_socket_operation(drive);
  for_every_call_operation(drive);
  if (!on_tcp()) for_every_rdma_operation(drive);
}

}  // namespace asio_rdma::test
