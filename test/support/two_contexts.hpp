#pragma once

#include <concepts>

#include "support/bed.hpp"

namespace asio_rdma::test {

// For tests that hold for a `Stream` and for a `MessageSocket` alike.
template <class Socket>
constexpr bool is_stream = std::same_as<Socket, Stream>;
template <class Socket>
using AcceptorOf = std::conditional_t<is_stream<Socket>, StreamAcceptor, MessageAcceptor>;
template <class Socket>
using OptionsOf = std::conditional_t<is_stream<Socket>, StreamOptions, MessageOptions>;

template <class Socket>
Sized begin_send(Socket& socket, asio::const_buffer bytes) {
  Sized sent;
  socket.async_send(bytes, sent);
  return sent;
}

template <class Socket>
Sized begin_receive(Socket& socket, Bytes& room) {
  Sized received;
  socket.async_receive(asio::buffer(room), received);
  return received;
}

/// Appends to `bytes` until an error comes, and gives that error.
template <class Socket>
error_code receive_rest(Bed& bed, Socket& socket, Bytes& bytes) {
  for (Bytes room(64 << 10);;) {
    const Sized received = bed.await(begin_receive(socket, room));
    if (received.error()) return received.error();
    bytes.insert(bytes.end(), room.data(), room.data() + received.result());
  }
}

inline void run_both_until(Bed& first, Bed& second, const std::function<bool()>& condition) {
  const auto limit = std::chrono::steady_clock::now() + 120s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > limit) FAIL("the condition never came true");
    first.run_for(200us);
    second.run_for(200us);
  }
}

/// A connection whose ends have a context each, so that one can rest or end alone.
template <class Socket>
struct TwoContexts {
  explicit TwoContexts(const OptionsOf<Socket>& both = {})
      : options(both), acceptor(std::in_place, near->io, Endpoint(rdma_address(), 0), both) {
    join(server, client);
  }

  void run_both_until(const std::function<bool()>& condition) {
    test::run_both_until(*near, far, condition);
  }

  void join(Socket& served, Socket& calling) {
    const Outcome<Socket> accepted;
    const Outcome<> connected;
    calling = Socket(far.io, options);
    acceptor->async_accept(accepted);
    calling.async_connect(acceptor->local_endpoint(), connected);
    run_both_until([&] { return accepted.done() && connected.done(); });
    REQUIRE(connected.error() == success);
    served = near->value_of(accepted);
    check_carries(calling, served);
    check_carries(served, calling);
  }

  void check_carries(Socket& from, Socket& to) {
    Bytes room(1);
    const Sized sent = begin_send(from, asio::buffer("x", 1));
    const Sized received = begin_receive(to, room);
    run_both_until([&] { return sent.done() && received.done(); });
    REQUIRE(received.error() == success);
    CHECK(room[0] == 'x');
  }

  std::unique_ptr<Bed> near = std::make_unique<Bed>();  ///< The server's.
  Bed far;                                              ///< The client's.
  OptionsOf<Socket> options;
  std::optional<AcceptorOf<Socket>> acceptor;
  Socket server;
  Socket client;
};

}  // namespace asio_rdma::test

TYPE_TO_STRING(asio_rdma::Stream);
TYPE_TO_STRING(asio_rdma::MessageSocket);
