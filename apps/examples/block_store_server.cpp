// A store of blocks in memory. A call's head is 'P' with a block as its body, or 'G' and a block's
// name. The reply's head is empty or a reason, and its body the name or the block. Only who knows a
// name can read its block.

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
using asio_rdma::Call;
using asio_rdma::CallSocket;

constexpr std::size_t largest_block = 16 << 20, capacity = 256 << 20, cost_of_entry = 128;
constexpr auto as_tuple = asio::as_tuple(asio::deferred);
std::map<std::string, std::string, std::less<>> blocks;
std::size_t used = 0;
std::list<CallSocket> clients;

auto reply(Call& call, std::string_view reason, std::string_view body = {}) {
  return call.async_reply(asio::buffer(reason), asio::buffer(body));
}

asio::awaitable<void> put(Call call) {
  const std::size_t size = call.body_size();
  if (size > largest_block) co_return co_await reply(call, "a block has at most 16 MiB");
  if (used + size + cost_of_entry > capacity) co_return co_await reply(call, "the store is full");
  std::string block(size, '\0');
  used += size + cost_of_entry;
  const auto [error, received] = co_await call.async_receive_body(asio::buffer(block), as_tuple);
  if (error) {
    used -= size + cost_of_entry;
    co_return;
  }
  std::random_device random;
  std::string name(32, '\0');
  for (char& letter : name) letter = static_cast<char>('a' + random() % 26);
  blocks[name] = std::move(block);
  co_await reply(call, "", name);
}

asio::awaitable<void> answer(Call call) {
  const std::string_view head(static_cast<const char*>(call.head().data()), call.head().size());
  if (head == "P") co_return co_await put(std::move(call));
  const auto found = head.starts_with('G') ? blocks.find(head.substr(1)) : blocks.end();
  if (found == blocks.end()) co_return co_await reply(call, "no such block");
  co_await reply(call, "", found->second);
}

asio::awaitable<void> serve(CallSocket& client) {
  for (;;) {
    auto [error, call] = co_await client.async_next_call(as_tuple);
    if (error) co_return co_await client.async_drain();
    co_spawn(client.get_executor(), answer(std::move(call)), asio::detached);
  }
}

asio::awaitable<void> admit(asio_rdma::MessageAcceptor& acceptor) {
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  while (acceptor.is_open()) {
    auto [error, socket] = co_await acceptor.async_accept(as_tuple);
    if (error && acceptor.is_open()) std::cerr << error.message() << '\n';
    if (error) continue;
    const auto client = clients.emplace(clients.end(), std::move(socket));
    co_spawn(acceptor.get_executor(), serve(*client), [client](auto) { clients.erase(client); });
  }
  for (CallSocket& client : clients) client.async_drain(asio::detached);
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
