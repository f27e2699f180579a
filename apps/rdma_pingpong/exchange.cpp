#include "rdma_pingpong/exchange.hpp"

#include <boost/asio/connect.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/ip/v6_only.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/this_coro.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>

#include "common/addresses.hpp"
#include "common/escape.hpp"
#include "common/output.hpp"
#include "rdma_pingpong/record.hpp"

namespace programs {
namespace {

using asio::ip::tcp;

constexpr std::string_view confirmation{"done\0", 5};
constexpr const char* unfinished_exchange = "the peer did not finish the exchange of addresses";

auto into(error_code& error) { return asio::redirect_error(asio::use_awaitable, error); }

asio::awaitable<tcp::socket> dial(std::string host, std::string port) {
  tcp::socket socket(co_await asio::this_coro::executor);
  tcp::resolver resolver(socket.get_executor());
  error_code error;
  const auto endpoints = co_await resolver.async_resolve(host, port, into(error));
  if (!error) co_await asio::async_connect(socket, endpoints, into(error));
  if (error) {
    throw std::runtime_error("cannot connect to " + host + " port " + port + ": " +
                             error.message());
  }
  co_return socket;
}

tcp::acceptor listen_on(const asio::any_io_executor& executor, std::uint16_t port) {
  tcp::acceptor acceptor(executor);
  const tcp::endpoint everywhere = listening_endpoint(executor, "", port);
  acceptor.open(everywhere.protocol());
  if (everywhere.address().is_v6()) acceptor.set_option(asio::ip::v6_only(false));
  acceptor.set_option(tcp::acceptor::reuse_address(true));
  error_code error;
  acceptor.bind(everywhere, error);
  if (!error) acceptor.listen(1, error);
  if (error) {
    throw std::runtime_error("cannot listen on port " + std::to_string(port) + ": " +
                             error.message());
  }
  return acceptor;
}

asio::awaitable<tcp::socket> accept_one(std::uint16_t port) {
  tcp::acceptor acceptor = listen_on(co_await asio::this_coro::executor, port);
  say("listening on " + format_endpoint(acceptor.local_endpoint()));
  co_return co_await acceptor.async_accept(asio::use_awaitable);
}

/// In one write, since ibv_rc_pingpong reads only once.
asio::awaitable<void> write_text(tcp::socket& socket, std::string_view text) {
  error_code error;
  co_await asio::async_write(socket, asio::buffer(text), into(error));
  if (error) throw std::runtime_error(std::string(unfinished_exchange) + ": " + error.message());
}

asio::awaitable<std::string> read_text(tcp::socket& socket, std::size_t size, const char* name) {
  std::string text(size, '\0');
  error_code error;
  const std::size_t count = co_await asio::async_read(socket, asio::buffer(text), into(error));
  if (!error) co_return text;
  throw std::runtime_error(std::string("the peer's ") + name + " is cut off after " +
                           std::to_string(count) + " of " + std::to_string(size) + " bytes (" +
                           error.message() + "); its own output may say why");
}

asio::awaitable<Peer> read_record_and_connect(tcp::socket& socket,
                                              asio_rdma::DirectConnector& connector) {
  const std::string record = co_await read_text(socket, record_size, "address record");
  Peer peer;
  peer.address = parse_record(record);
  constexpr asio_rdma::Gid no_gid{};
  if (peer.address.lid == 0 && peer.address.gid == no_gid) {
    throw std::runtime_error(
        "the peer's address has neither a LID nor a GID; on RoCE, ibv_rc_pingpong needs -g with an "
        "index that rdma_info lists");
  }
  peer.connection = connector.connect(peer.address);
  co_return peer;
}

}  // namespace

asio::awaitable<Peer> exchange_as_client(asio_rdma::DirectConnector& connector,
                                         const PingpongOptions& options, Watchdog& watchdog) {
  watchdog.watch("no answer from " + *options.server);
  tcp::socket socket = co_await dial(*options.server, std::to_string(options.port));
  watchdog.watch(unfinished_exchange);
  co_await write_text(socket, to_record(connector.local_address()));
  Peer peer = co_await read_record_and_connect(socket, connector);
  co_await write_text(socket, confirmation);
  co_return peer;
}

asio::awaitable<Peer> exchange_as_server(asio_rdma::DirectConnector& connector,
                                         const PingpongOptions& options, Watchdog& watchdog) {
  const std::string record = to_record(connector.local_address());
  tcp::socket socket = co_await accept_one(options.port);
  watchdog.watch(unfinished_exchange);
  Peer peer = co_await read_record_and_connect(socket, connector);
  co_await write_text(socket, record);
  const std::string answer = co_await read_text(socket, confirmation.size(), "confirmation");
  if (answer != confirmation) {
    throw std::runtime_error("the peer's confirmation is garbled: '" + escape(answer) + "'");
  }
  co_return peer;
}

}  // namespace programs
