// The other end, for tests that need it in a process or on a host of its own.

#include <asio_rdma/asio_rdma.hpp>
#include <iostream>
#include <limits>
#include <map>

#include "support/checks.hpp"

// clang-format off
#include ASIO_RDMA_ASIO(co_spawn.hpp)
#include ASIO_RDMA_ASIO(detached.hpp)
#include ASIO_RDMA_ASIO(io_context.hpp)
#include ASIO_RDMA_ASIO(use_awaitable.hpp)
// clang-format on

namespace asio_rdma::test {
namespace {

constexpr std::string_view usage = R"(Usage: test_peer COMMAND HOST PORT

  serve    Listens at HOST on PORT, and at loopback on the next port. Tells each client the key of
           some memory, and echoes its messages.
  visit    Connects, and then does the same for the server.
  check    Sends, writes and reads, and compares the bytes.
  receive  Waits for a message that never comes.
  send     Once standard input has ended, sends until that fails.
)";

constexpr std::size_t memory_size = 1 << 20;
constexpr std::size_t message_size = ConnectionOptions().receive_buffer_size;

using Task = asio::awaitable<void>;

Task expose_and_echo(Connection& connection) {
  const MemoryRegion memory = MemoryRegion::allocate(connection.domain(), memory_size,
                                                     Access::remote_read | Access::remote_write);
  const auto key = memory.remote().to_bytes();
  co_await connection.async_send(asio::buffer(key));
  for (;;) {
    const Message message = co_await connection.async_receive_message();
    co_await connection.async_send(message.data());
  }
}

Task serve_client(Connection connection) {
  // On iWARP the client must send first.
  co_await connection.async_receive_message();
  co_await expose_and_echo(connection);
}

Task serve(Acceptor acceptor) {
  for (;;) {
    Connection connection = co_await acceptor.async_accept();
    asio::co_spawn(acceptor.get_executor(), serve_client(std::move(connection)), asio::detached);
  }
}

asio::awaitable<RemoteBuffer> greet(Connection& connection) {
  co_await connection.async_send(asio::const_buffer());
  const Message key = co_await connection.async_receive_message();
  std::cout << "connected" << std::endl;
  co_return RemoteBuffer::from_bytes(key.data());
}

void compare(const char* what, const Bytes& arrived, const Bytes& sent) {
  if (arrived != sent) throw std::runtime_error(std::string(what) + " gave the wrong bytes");
}

Task check(Connection& connection) {
  const RemoteBuffer memory = co_await greet(connection);
  for (std::size_t size = 1; size <= memory_size; size *= 4) {
    const Bytes bytes = pattern(size, size);
    Bytes fetched(size);
    co_await connection.async_write(asio::buffer(bytes), memory);
    co_await connection.async_read(asio::buffer(fetched), memory);
    compare("a write and a read", fetched, bytes);
    if (size > message_size) continue;
    co_await connection.async_send(asio::buffer(bytes));
    const Message echo = co_await connection.async_receive_message();
    compare("an echo", bytes_of(echo.data()), bytes);
  }
  co_await connection.async_disconnect();
  std::cout << "the bytes are right" << std::endl;
}

Task receive(Connection& connection) {
  co_await greet(connection);
  co_await connection.async_receive_message();
}

Task send(Connection& connection) {
  co_await greet(connection);
  // The loop stands still meanwhile, so no probe can be the first to notice anything.
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  // On iWARP sends succeed until TCP's buffer is full.
  const Bytes bytes = pattern(message_size);
  for (;;) co_await connection.async_send(asio::buffer(bytes));
}

int run_server(const Endpoint& endpoint) {
  asio::io_context io;
  const auto rethrow = [](const std::exception_ptr& failure) { std::rethrow_exception(failure); };
  const Endpoint loopback(asio::ip::address_v4::loopback(),
                          static_cast<std::uint16_t>(endpoint.port() + 1));
  for (const Endpoint& each : {endpoint, loopback}) {
    asio::co_spawn(io, serve(Acceptor(io, each)), rethrow);
  }
  std::cout << "listening" << std::endl;
  io.run();
  return 1;
}

int run_client(const Endpoint& server, Task (*work)(Connection&)) {
  asio::io_context io;
  Connector connector(io, {.send_timeout = 6s, .keepalive = 1s, .tuning = {.ack_timeout = 500ms}});
  Connection connection;
  int status = 1;
  const auto report = [&](const std::exception_ptr& failure) {
    if (!failure) {
      status = 0;
    } else if (connection.diagnostic().empty()) {
      std::rethrow_exception(failure);
    }
  };
  connector.async_connect(server, [&](error_code error, Connection made) {
    connection = std::move(made);
    if (!error) asio::co_spawn(io, work(connection), report);
  });
  io.run();
  if (status != 0) std::cout << "failed: " << connection.diagnostic() << std::endl;
  return status;
}

int run(const std::vector<std::string>& arguments) {
  const std::map<std::string, Task (*)(Connection&)> clients{
      {"visit", expose_and_echo}, {"check", check}, {"receive", receive}, {"send", send}};
  if (arguments.size() != 3 || (arguments[0] != "serve" && !clients.contains(arguments[0]))) {
    std::cerr << usage;
    return 2;
  }
  const Endpoint endpoint(asio::ip::make_address(arguments[1]),
                          static_cast<std::uint16_t>(std::stoul(arguments[2])));
  if (arguments[0] == "serve") return run_server(endpoint);
  return run_client(endpoint, clients.at(arguments[0]));
}

}  // namespace
}  // namespace asio_rdma::test

int main(int count, char** words) {
  try {
    return asio_rdma::test::run({words + 1, words + count});
  } catch (const std::exception& failure) {
    std::cout << "failed: " << failure.what() << std::endl;
    return 1;
  }
}
