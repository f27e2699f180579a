// Blocking calls among threads, handlers and signals.

#include <pthread.h>
#include <unistd.h>

#include <atomic>
#include <csignal>
#include <fstream>
#include <future>

#include "like_tcp/ends.hpp"

namespace asio_rdma::test {
namespace {

template <class Socket>
void echo(Socket socket) {
  Bytes room(8192);
  for (error_code error; !error;) {
    const std::size_t size = socket.read_some(asio::buffer(room), error);
    if (!error) asio::write(socket, asio::buffer(room, size), error);
  }
}

std::atomic<int> signals_caught = 0;

bool is_asleep(pid_t thread) {
  std::string status;
  std::getline(std::ifstream("/proc/self/task/" + std::to_string(thread) + "/stat"), status);
  return status.find(") S ") != std::string::npos;
}

}  // namespace

LIKE_TCP("sixteen threads block at once on one context, whether or not it runs") {
  Listening<Tcp> ends;
  std::vector<std::jthread> threads;
  auto work = asio::make_work_guard(ends.io);
  SUBCASE("nobody runs it") {}
  SUBCASE("two threads run it") {
    for (int count = 0; count < 2; ++count) threads.emplace_back([&] { ends.io.run(); });
  }
  constexpr std::size_t clients = 8;
  std::atomic<std::size_t> right = 0;
  for (std::size_t index = 0; index < clients; ++index) {
    threads.emplace_back([&, index] {
      typename Tcp::socket client(ends.io);
      client.connect(ends.address);
      for (std::size_t round = 0; round < 30; ++round) {
        const Bytes request = pattern(1 + round * round * 20, index);
        Bytes reply(request.size());
        asio::write(client, asio::buffer(request));
        asio::read(client, asio::buffer(reply));
        if (reply == request) ++right;
      }
    });
  }
  for (std::size_t index = 0; index < clients; ++index) {
    threads.emplace_back(echo<typename Tcp::socket>, ends.acceptor.accept());
  }
  work.reset();
  threads.clear();
  CHECK(right == clients * 30);
}

LIKE_TCP("a handler makes blocking calls on its own socket, and no other handler runs in them") {
  Ends<Tcp> ends;
  const Bytes reply = pattern(4 << 20);
  Bytes received(reply.size());
  std::jthread client([&] {
    asio::write(ends.client, asio::buffer("a", 1));
    asio::read(ends.client, asio::buffer(received));
    asio::write(ends.client, asio::buffer("done", 4));
  });
  char byte = 0;
  bool has_other_run = false;
  ends.server.async_read_some(asio::buffer(&byte, 1), [&](error_code, std::size_t) {
    asio::post(ends.io, [&] { has_other_run = true; });
    asio::write(ends.server, asio::buffer(reply));
    CHECK(read_text(ends.server, 4) == "done");
    CHECK_FALSE(has_other_run);
  });
  ends.io.run();
  client.join();
  CHECK(has_other_run);
  CHECK((received == reply));
}

LIKE_TCP("the bytes of a blocking write arrive although its thread never calls again") {
  Listening<Tcp> ends;
  asio::io_context resting;
  typename Tcp::socket client(resting);
  std::jthread writer([&] {
    client.connect(ends.address);
    for (int count = 0; count < 20; ++count) asio::write(client, asio::buffer("word ", 5));
  });
  auto server = ends.acceptor.accept();
  CHECK(read_text(server, 100).ends_with("word word "));
}

LIKE_TCP("a shutdown from another thread ends a blocking read") {
  Ends<Tcp> ends;
  auto read = std::async([&] { return thrown_by([&] { return read_text(ends.server, 1); }).code; });
  CHECK(read.wait_for(50ms) == std::future_status::timeout);
  ends.server.shutdown(asio::socket_base::shutdown_both);
  CHECK(read.get() == asio::error::eof);
}

// On Asio's TCP that takes SA_RESTART.
TEST_CASE("a signal does not end a blocking call") {
  struct sigaction action {};
  action.sa_handler = [](int) { ++signals_caught; };
  REQUIRE(sigaction(SIGUSR1, &action, nullptr) == 0);
  Listening<asio_rdma::tcp> ends;
  std::string text;
  std::atomic<pid_t> server_id = 0;
  std::jthread server([&] {
    server_id = gettid();
    auto socket = ends.acceptor.accept();
    text = read_text(socket, 4);
  });
  const auto interrupt = [&] {
    for (int count = 0; count < 20; ++count) {
      // Only a sleep can be interrupted, and ThreadSanitizer loses a signal to a starting thread.
      wait_for([&] { return is_asleep(server_id); });
      const int before = signals_caught;
      pthread_kill(server.native_handle(), SIGUSR1);
      wait_for([&] { return signals_caught != before; });
    }
  };
  interrupt();
  ends.client.connect(ends.address);
  interrupt();
  asio::write(ends.client, asio::buffer("text", 4));
  server.join();
  CHECK(text == "text");
}

TEST_CASE("a message socket's blocking calls move messages of any size, or would block") {
  asio::io_context io;
  MessageAcceptor acceptor(io, {rdma_address(), 0});
  MessageSocket client(io);
  client.connect(acceptor.local_endpoint());
  MessageSocket server = acceptor.accept();
  error_code error;
  server.non_blocking(true);
  CHECK(server.receive_message(error).data().size() == 0);
  CHECK(error == asio::error::would_block);
  server.non_blocking(false);

  const std::array<std::size_t, 4> sizes{0, 100, 50'000, 1'000'000};
  std::jthread sender([&] {
    for (const std::size_t size : sizes) {
      for (int count = 0; count < 2; ++count) client.send(asio::buffer(pattern(size, size)));
    }
  });
  for (const std::size_t size : sizes) {
    CHECK((bytes_of(server.receive_message().data()) == pattern(size, size)));
    Bytes room(server.next_size());
    CHECK(server.receive(asio::buffer(room)) == size);
    CHECK((room == pattern(size, size)));
  }
  sender.join();

  client.non_blocking(true);
  const Bytes message = pattern(5000);
  std::size_t accepted = 0;
  while (client.send(asio::buffer(message), error) != 0) ++accepted;
  CHECK(error == asio::error::would_block);
  client.close();
  for (; accepted != 0; --accepted) REQUIRE((bytes_of(server.receive_message().data()) == message));
  server.receive_message(error);
  CHECK(error == asio::error::eof);
}

}  // namespace asio_rdma::test
