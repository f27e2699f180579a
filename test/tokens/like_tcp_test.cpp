// The same scenarios on Asio's own socket and on ours.

#include <thread>

#include "support/message_sockets.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

struct TcpSockets : Bed {
  TcpSockets() {
    asio::ip::tcp::acceptor acceptor(io, {rdma_address(), 0});
    client.connect(acceptor.local_endpoint());
    acceptor.accept(server);
  }

  asio::ip::tcp::socket client{io};
  asio::ip::tcp::socket server{io};
};

template <class Socket, class Handler>
void send_some(Socket& socket, asio::const_buffer bytes, Handler handler) {
  if constexpr (std::same_as<Socket, Stream>) {
    socket.async_write_some(bytes, std::move(handler));
  } else {
    socket.async_send(bytes, std::move(handler));
  }
}

template <class Socket, class Handler>
void receive_some(Socket& socket, asio::mutable_buffer bytes, Handler handler) {
  if constexpr (std::same_as<Socket, Stream>) {
    socket.async_read_some(bytes, std::move(handler));
  } else {
    socket.async_receive(bytes, std::move(handler));
  }
}

}  // namespace
}  // namespace asio_rdma::test

TYPE_TO_STRING(asio_rdma::test::TcpSockets);
TYPE_TO_STRING(asio_rdma::test::Pair);
TYPE_TO_STRING(asio_rdma::test::Streams);
TYPE_TO_STRING(asio_rdma::test::MessageSockets);

namespace asio_rdma::test {

TEST_CASE_TEMPLATE_DEFINE("a session may be destroyed with its signal while a receive is pending",
                          Ends, signal_gone) {
  Ends ends;
  struct Session {
    asio::cancellation_signal stop;
    decltype(ends.client) socket;
    Bytes bytes;
  };
  auto session = std::unique_ptr<Session>(new Session{{}, std::move(ends.client), Bytes(8)});
  const Sized received;
  receive_some(session->socket, asio::buffer(session->bytes),
               asio::bind_cancellation_slot(session->stop.slot(), received));
  session.reset();
  CHECK(ends.await(received).error() == asio::error::operation_aborted);
}

TEST_CASE_TEMPLATE_DEFINE("a signal that served a send cancels the receive that took it over", Ends,
                          shared_signal) {
  Ends ends;
  asio::cancellation_signal signal;
  Bytes bytes(8);
  const Sized sent;
  const Sized received;
  send_some(ends.client, asio::buffer("x"), asio::bind_cancellation_slot(signal.slot(), sent));
  receive_some(ends.client, asio::buffer(bytes),
               asio::bind_cancellation_slot(signal.slot(), received));
  CHECK(ends.await(sent).error() == success);
  signal.emit(asio::cancellation_type::total);
  CHECK(ends.await(received).error() == asio::error::operation_aborted);
}

TEST_CASE_TEMPLATE_DEFINE(
    "a signal after its operation's end, and cancel() with none, spare the next", Ends,
    late_signal) {
  Ends ends;
  asio::cancellation_signal signal;
  Bytes bytes(8);
  const Sized first;
  const Sized second;
  receive_some(ends.client, asio::buffer(bytes),
               asio::bind_cancellation_slot(signal.slot(), first));
  send_some(ends.server, asio::buffer("a"), Sized());
  CHECK(ends.await(first).result() == 2);
  ends.client.cancel();
  receive_some(ends.client, asio::buffer(bytes), second);
  signal.emit(asio::cancellation_type::all);
  send_some(ends.server, asio::buffer("bc"), Sized());
  CHECK(ends.await(second).result() == 3);
}

TEST_CASE_TEMPLATE_DEFINE(
    "assigning over a socket aborts its receive, and the closed one refuses the next", Ends,
    assignment) {
  Ends ends;
  Bytes bytes(8);
  const Sized pending;
  const Sized later;
  receive_some(ends.client, asio::buffer(bytes), pending);
  ends.client = std::move(ends.server);
  CHECK(ends.await(pending).error() == asio::error::operation_aborted);
  receive_some(ends.server, asio::buffer(bytes), later);  // NOLINT(bugprone-use-after-move)
  CHECK(ends.await(later).error() == asio::error::bad_descriptor);
}

TEST_CASE_TEMPLATE_DEFINE(
    "a receive waits out a stopped context, and keeps a restarted one running", Ends,
    stopped_context) {
  Ends ends;
  Bytes bytes(8);
  std::size_t size = 0;
  ends.io.stop();
  receive_some(ends.client, asio::buffer(bytes), [&](error_code, std::size_t got) { size = got; });
  send_some(ends.server, asio::buffer("abc"), [](error_code, std::size_t) {});
  CHECK(ends.io.run() == 0);
  CHECK(size == 0);
  ends.io.restart();
  ends.io.run();
  CHECK(size == 4);
}

TEST_CASE_TEMPLATE("a receive whose bytes came in time succeeds though the loop was late", Ends,
                   Streams, MessageSockets) {
  Ends ends;
  decltype(ends.client)& reader = ends.client;
  Bytes bytes(8);
  const Sized received;
  // On iWARP a server may send only after its client.
  send_some(reader, asio::buffer("a"), Sized());
  const Sized heard;
  receive_some(ends.server, asio::buffer(bytes), heard);
  ends.await(heard);

  const auto expiry = std::chrono::steady_clock::now() + 1s;
  reader.expires_at(expiry);
  receive_some(reader, asio::buffer(bytes), received);
  // The adapter delivers this while the context stands still.
  send_some(ends.server, asio::buffer("bc"), Sized());
  std::this_thread::sleep_until(expiry + 100ms);
  CHECK(ends.await(received).error() == success);
  CHECK(received.result() == 3);
  CHECK(reader.is_open());
}

TEST_CASE_TEMPLATE_INVOKE(signal_gone, TcpSockets, Streams, MessageSockets);
TEST_CASE_TEMPLATE_INVOKE(shared_signal, TcpSockets, Streams, MessageSockets);
TEST_CASE_TEMPLATE_INVOKE(late_signal, TcpSockets, Streams, MessageSockets);
TEST_CASE_TEMPLATE_INVOKE(assignment, TcpSockets, Streams, MessageSockets);
TEST_CASE_TEMPLATE_INVOKE(stopped_context, TcpSockets, Streams, MessageSockets);

TEST_SUITE_BEGIN("rdma");

TEST_CASE_TEMPLATE_INVOKE(signal_gone, Pair);
TEST_CASE_TEMPLATE_INVOKE(shared_signal, Pair);
TEST_CASE_TEMPLATE_INVOKE(late_signal, Pair);
TEST_CASE_TEMPLATE_INVOKE(assignment, Pair);
TEST_CASE_TEMPLATE_INVOKE(stopped_context, Pair);

TEST_CASE("a context without locks connects by name, and keeps the program's own handlers") {
  asio::io_context io(ASIO_RDMA_ASIO_MACRO(CONCURRENCY_HINT_UNSAFE));
  Acceptor acceptor(io, {rdma_address(), 0});
  Connector connector(io);
  std::vector<Connection> made;
  const auto keep = [&](error_code error, Connection connection) {
    REQUIRE(error == success);
    made.push_back(std::move(connection));
  };
  acceptor.async_accept(keep);
  connector.async_connect(rdma_address().to_string(),
                          std::to_string(acceptor.local_endpoint().port()), keep);
  bool chain_is_whole = false;
  const std::function<void()> post_again = [&] {
    if (made.size() == 2) return static_cast<void>(chain_is_whole = true);
    std::this_thread::yield();
    asio::post(io, post_again);
  };
  post_again();
  io.run();
  CHECK(chain_is_whole);
}

TEST_CASE_FIXTURE(Bed, "a route and a request need not outlive their deferred operations") {
  Acceptor acceptor(io, {rdma_address(), 0});
  Connector connector(io);
  const Outcome<Route> resolved;
  connector.async_resolve(acceptor.local_endpoint(), resolved);
  auto connecting = std::make_unique<Route>(value_of(resolved))->async_connect();
  const Outcome<Connection> connected;
  std::move(connecting)(connected);
  auto accepting = std::make_unique<ConnectRequest>(next_request(acceptor))->async_accept();
  const Outcome<Connection> accepted;
  std::move(accepting)(accepted);
  Connection client = value_of(connected);
  Connection server = value_of(accepted);
  check_usable(client, server);
}

TEST_SUITE_END();
}  // namespace asio_rdma::test
