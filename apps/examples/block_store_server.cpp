// A store of blocks in memory. A request is 'P' and a block, or 'G' and a block's name. The reply
// is '+' and the name or the block, or '-' and a reason. Only who knows a name can read its block.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/signal_set.hpp>
#include <iostream>
#include <list>
#include <map>
#include <random>

namespace asio = boost::asio;
using asio_rdma::MessageSocket;

constexpr std::size_t largest_block = 16 << 20, capacity = 256 << 20, cost_of_entry = 128;
std::map<std::string, std::string> blocks;
std::size_t used = 0;
std::list<MessageSocket> clients;

auto reply(MessageSocket& client, std::string_view status, std::string_view body) {
  return client.async_send(std::array{asio::buffer(status), asio::buffer(body)});
}

asio::awaitable<void> answer(MessageSocket& client, std::size_t size) {
  if (size == 0 || size - 1 > largest_block) {
    client.skip();
    co_await reply(client, "-", "a block has at most 16 MiB");
    co_return;
  }
  char verb = 0;
  std::string body(size - 1, '\0');
  size = co_await client.async_receive(std::array{asio::buffer(&verb, 1), asio::buffer(body)});
  // A client that cancels a large request gets its next one received in that place.
  body.resize(std::max<std::size_t>(size, 1) - 1);
  body.shrink_to_fit();
  if (verb == 'G' && blocks.contains(body)) {
    co_await reply(client, "+", blocks[body]);
  } else if (verb == 'P' && used + size + cost_of_entry <= capacity) {
    std::random_device random;
    std::string name(32, '\0');
    for (char& letter : name) letter = static_cast<char>('a' + random() % 26);
    blocks[name] = std::move(body);
    used += size + cost_of_entry;
    co_await reply(client, "+", name);
  } else {
    co_await reply(client, "-", verb == 'P' ? "the store is full" : "no such block");
  }
}

asio::awaitable<void> serve(MessageSocket& client) {
  for (;;) {
    client.expires_never();
    const auto [error, size] = co_await client.async_next_size(asio::as_tuple(asio::deferred));
    client.expires_after(std::chrono::seconds(30));
    if (error) co_return co_await client.async_close();
    co_await answer(client, size);
  }
}

asio::awaitable<void> admit(asio_rdma::MessageAcceptor& acceptor) {
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  while (acceptor.is_open()) {
    auto [error, socket] = co_await acceptor.async_accept(asio::as_tuple(asio::deferred));
    if (error && acceptor.is_open()) std::cerr << error.message() << '\n';
    if (error) continue;
    const auto client = clients.insert(clients.end(), std::move(socket));
    co_spawn(acceptor.get_executor(), serve(*client), [client](auto) { clients.erase(client); });
  }
  // The drain: take no further request, but finish the replies.
  asio_rdma::error_code ignored;
  for (MessageSocket& client : clients) client.shutdown(MessageSocket::shutdown_receive, ignored);
}

int main(int argc, char** argv) try {
  const auto port = static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 7471);
  asio::io_context context;
  asio_rdma::MessageAcceptor acceptor(context, {asio::ip::tcp::v4(), port});
  asio::signal_set signals(context, SIGINT, SIGTERM);
  signals.async_wait([&](asio_rdma::error_code, int) { acceptor.close(); });
  co_spawn(context, admit(acceptor), asio::detached);
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
