// Both ends of rdma-core's udaddy: unreliable datagrams, with a peer that knows nothing of this
// library.
//
// The client sends ten datagrams of 100 bytes, and the server then answers alike. Each has the
// number of its sender's queue pair as immediate data. Like the original, this waits for ever if
// one is lost.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>

namespace asio = boost::asio;
using asio::ip::udp;
using asio_rdma::Datagram, asio_rdma::DatagramPeer, asio_rdma::DatagramSocket;

constexpr unsigned datagram_count = 10;
constexpr std::size_t datagram_size = 100;

asio::awaitable<void> send_all(DatagramSocket& socket, const DatagramPeer& peer) {
  const std::array<char, datagram_size> bytes{};
  // rdma-core's server answers to this number, not to the one that its adapter reports.
  const asio_rdma::PostOptions options{.immediate = socket.local_queue_pair_number(peer)};
  for (unsigned sent = 0; sent < datagram_count; ++sent) {
    co_await socket.async_send_to(asio::buffer(bytes), peer, options);
  }
}

// Returns their sender.
asio::awaitable<DatagramPeer> receive_all(DatagramSocket& socket) {
  DatagramPeer peer;
  for (unsigned received = 0; received < datagram_count; ++received) {
    const Datagram datagram = co_await socket.async_receive_message();
    if (!peer) peer = datagram.sender();
    if (datagram.sender() != peer) throw std::runtime_error("a datagram has another sender");
    if (datagram.data().size() != datagram_size) {
      throw std::runtime_error("a datagram has " + std::to_string(datagram.data().size()) +
                               " bytes");
    }
    if (datagram.immediate() != peer.queue_pair_number()) {
      throw std::runtime_error("the immediate data is not the sender's queue pair number");
    }
  }
  co_return peer;
}

asio::awaitable<void> run_client(udp::endpoint remote) {
  DatagramSocket socket(co_await asio::this_coro::executor, udp::endpoint(remote.protocol(), 0));
  const DatagramPeer server = co_await socket.async_resolve(remote);
  co_await send_all(socket, server);
  const DatagramPeer sender = co_await receive_all(socket);
  if (sender != server) throw std::runtime_error("the answers are not the server's");
}

asio::awaitable<void> run_server(udp::endpoint local) {
  DatagramSocket socket(co_await asio::this_coro::executor, local);
  std::cout << "listening on " << socket.local_endpoint() << std::endl;
  const DatagramPeer client = co_await receive_all(socket);
  co_await send_all(socket, client);
}

int main(int argc, char** argv) try {
  const std::string_view role = argc == 4 ? argv[1] : "";
  if (role != "server" && role != "client") {
    throw std::invalid_argument("arguments: server ADDRESS PORT, or client ADDRESS PORT");
  }
  const udp::endpoint endpoint(asio::ip::make_address(argv[2]),
                               static_cast<std::uint16_t>(std::stoi(argv[3])));
  asio::io_context context;
  co_spawn(context, role == "server" ? run_server(endpoint) : run_client(endpoint),
           [](const std::exception_ptr& failure) {
             if (failure) std::rethrow_exception(failure);
             std::cout << datagram_count << " datagrams sent, and as many verified\n";
           });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
