// Both ends of rdma-core's rping: a peer that knows nothing of this library.
//
// For each ping the client names a buffer with a text, which the server READs, and then an empty
// one, to which the server WRITEs the text back. The server answers each step with a message.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/endian/arithmetic.hpp>
#include <iostream>

namespace asio = boost::asio;
using asio_rdma::Access, asio_rdma::Connection, asio_rdma::MemoryRegion, asio_rdma::RemoteBuffer;

constexpr std::size_t client_text_size = 64;
constexpr std::size_t max_text_size = 65536;

// Every message of rping.
struct Advertisement {
  boost::endian::big_uint64_t address;
  boost::endian::big_uint32_t key;
  boost::endian::big_uint32_t size;
};

std::string ping_text(unsigned ping, std::size_t size) {
  std::string text = "rdma-ping-" + std::to_string(ping) + ": ";
  for (unsigned letter = ping; text.size() < size; ++letter) {
    text += static_cast<char>('A' + letter % 58);
  }
  text.resize(size - 1);
  return text + '\0';
}

asio::awaitable<void> advertise(Connection& connection, RemoteBuffer memory) {
  Advertisement message{memory.address, memory.key, static_cast<std::uint32_t>(memory.size)};
  co_await connection.async_send(asio::buffer(&message, sizeof message));
  co_await connection.async_receive(asio::buffer(&message, sizeof message));
}

asio::awaitable<unsigned> run_client(asio_rdma::Endpoint server, unsigned count) {
  asio_rdma::Connector connector(co_await asio::this_coro::executor);
  Connection connection = co_await connector.async_connect(server);
  std::string source(client_text_size, '\0');
  std::string sink(client_text_size, '\0');
  const MemoryRegion readable(connection.domain(), asio::buffer(source), Access::remote_read);
  const MemoryRegion writable(connection.domain(), asio::buffer(sink), Access::remote_write);

  for (unsigned ping = 0; ping < count; ++ping) {
    ping_text(ping, source.size()).copy(source.data(), source.size());
    co_await advertise(connection, readable.remote());
    co_await advertise(connection, writable.remote());
    if (sink != source) throw std::runtime_error("the text came back changed");
  }
  // Each message has had its answer, so the disconnect need prove nothing.
  co_await connection.async_disconnect(asio::as_tuple(asio::deferred));
  co_return count;
}

// Nothing if the client has left.
asio::awaitable<std::optional<RemoteBuffer>> next_advertisement(Connection& connection) {
  Advertisement message{};
  const auto [error, size] = co_await connection.async_receive(
      asio::buffer(&message, sizeof message), asio::as_tuple(asio::deferred));
  if (error == asio::error::eof) co_return std::nullopt;
  if (error) throw boost::system::system_error(error);
  if (size != sizeof message || message.size == 0 || message.size > max_text_size) {
    throw std::runtime_error("the peer is no rping");
  }
  co_return RemoteBuffer{message.address, message.size, message.key};
}

asio::awaitable<unsigned> run_server(asio_rdma::Endpoint local) {
  asio_rdma::Acceptor acceptor(co_await asio::this_coro::executor, local);
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  Connection connection = co_await acceptor.async_accept();
  const std::array<char, sizeof(Advertisement)> go_ahead{};

  unsigned ping = 0;
  for (; const auto source = co_await next_advertisement(connection); ++ping) {
    std::string text(source->size, '\0');
    co_await connection.async_read(asio::buffer(text), *source);
    if (text != ping_text(ping, text.size())) throw std::runtime_error("the text is wrong");
    co_await connection.async_send(asio::buffer(go_ahead));

    const auto sink = co_await next_advertisement(connection);
    if (!sink) throw std::runtime_error("the client left in the middle of a ping");
    co_await connection.async_write(asio::buffer(text), *sink);
    // After its last ping the client may leave before this is acknowledged.
    co_await connection.async_send(asio::buffer(go_ahead), asio::as_tuple(asio::deferred));
  }
  co_return ping;
}

int main(int argc, char** argv) try {
  const bool is_server = argc == 4 && std::string_view(argv[1]) == "server";
  if (!is_server && (argc != 5 || std::string_view(argv[1]) != "client")) {
    throw std::invalid_argument("arguments: server ADDRESS PORT, or client ADDRESS PORT COUNT");
  }
  const asio_rdma::Endpoint endpoint(asio::ip::make_address(argv[2]),
                                     static_cast<std::uint16_t>(std::stoi(argv[3])));
  asio::io_context context;
  co_spawn(context,
           is_server ? run_server(endpoint)
                     : run_client(endpoint, static_cast<unsigned>(std::stoul(argv[4]))),
           [](const std::exception_ptr& failure, unsigned pings) {
             if (failure) std::rethrow_exception(failure);
             std::cout << pings << " pings verified\n";
           });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
