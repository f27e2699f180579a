// faulty_server ADDRESS: speaks rdma_server's handshake on a free port, but gets the data wrong in
// the way that suits each request. A test of 8 KiB is assumed, except for datagrams.

#include <sys/mman.h>
#include <unistd.h>

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <cstring>
#include <memory>

#include "common/answer.hpp"
#include "common/diagnostics.hpp"
#include "common/output.hpp"
#include "common/pattern.hpp"
#include "common/request.hpp"

namespace {

using namespace programs;
using asio_rdma::Access, asio_rdma::MemoryRegion;

constexpr std::size_t page_size = 4096;
constexpr std::size_t page_count = 16;
constexpr std::size_t bad_offset = 5000;

/// Memory whose last page is also the one before it, so that a write to both loses a page.
asio::mutable_buffer map_with_alias() {
  constexpr std::size_t size = page_count * page_size;
  constexpr int access = PROT_READ | PROT_WRITE;
  const int file = memfd_create("aliased", 0);
  if (file < 0 || ftruncate(file, size) != 0) throw std::runtime_error("cannot make a file");
  auto* start = static_cast<char*>(mmap(nullptr, size, access, MAP_SHARED, file, 0));
  if (start == MAP_FAILED ||
      mmap(start + size - page_size, page_size, access, MAP_SHARED | MAP_FIXED, file,
           size - 2 * page_size) == MAP_FAILED) {
    throw std::runtime_error("cannot map the file");
  }
  close(file);
  return {start, size};
}

MemoryRegion faulty_memory(const asio_rdma::Device& device, const Request& request) {
  const asio_rdma::ProtectionDomain domain = device.default_domain();
  if (request.operation == Operation::write) {
    return {domain, map_with_alias(), Access::remote_write | Access::remote_read};
  }
  const bool atomic = is_atomic(request.operation);
  MemoryRegion memory = MemoryRegion::allocate(
      domain, page_count * page_size, atomic ? Access::remote_atomic : Access::remote_read);
  const std::span<std::byte> bytes = bytes_of(memory.buffer());
  if (!atomic) Pattern(request.seed).fill(bytes);
  bytes[atomic ? 0 : bad_offset] ^= std::byte{1};
  return memory;
}

asio::awaitable<void> echo(asio_rdma::DatagramSocket& socket, const asio_rdma::Datagram& datagram) {
  const asio_rdma::PostOptions options{.immediate = datagram.immediate()};
  const asio_rdma::DatagramPeer sender = datagram.sender();
  co_await socket.async_send_to(datagram.data(), sender, options);
}

/// Empty datagrams get no echo, and the eighth of 100 bytes a wrong one. Of ten others, one is
/// dropped, one is echoed twice, and one only after the next.
asio::awaitable<void> echo_badly(std::shared_ptr<asio_rdma::DatagramSocket> socket) {
  asio_rdma::Datagram held;
  for (unsigned count = 0;; ++count) {
    asio_rdma::Datagram datagram = co_await socket->async_receive_message();
    const std::span<std::byte> bytes = bytes_of(datagram.data());
    if (bytes.size() == 100 && count == 7) bytes[50] ^= std::byte{1};
    if (bytes.empty() || count % 10 == 9) continue;
    if (count % 10 == 2) {
      held = std::move(datagram);
      continue;
    }
    co_await echo(*socket, datagram);
    if (count % 10 == 3) co_await echo(*socket, held);
    if (count % 10 == 5) co_await echo(*socket, datagram);
  }
}

asio::awaitable<void> serve_datagrams(asio_rdma::ConnectRequest& client, std::uint32_t depth) {
  const auto socket = std::make_shared<asio_rdma::DatagramSocket>(
      client.get_executor(), asio::ip::udp::endpoint(client.local_endpoint().address(), 0));
  client.options().private_data = encode(Grant{depth, {}, socket->local_endpoint().port(), 256});
  asio_rdma::Connection connection = co_await client.async_accept();
  co_spawn(socket->get_executor(), echo_badly(socket), asio::detached);
  co_await connection.async_wait_disconnect();
}

asio::awaitable<void> serve(asio_rdma::ConnectRequest client) {
  const Request request = decode_request(client.private_data().view());
  if (request.operation == Operation::connect) {
    client.reject(encode_refusal("\033[2Jgo away"));
    co_return;
  }
  if (request.datagrams) {
    co_await serve_datagrams(client, request.depth);
    co_return;
  }
  const MemoryRegion memory = faulty_memory(client.device(), request);
  client.options().private_data = encode(Grant{request.depth, memory.remote()});
  client.options().receive_buffer_size = 2 * page_size;
  asio_rdma::Connection connection = co_await client.async_accept();

  for (unsigned count = 0;; ++count) {
    const asio_rdma::Message message = co_await connection.async_receive_message();
    if (count == 7 && message.data().size() > bad_offset) {
      bytes_of(message.data())[bad_offset] ^= std::byte{1};
    }
    co_await connection.async_send(message.data());
  }
}

asio::awaitable<void> listen(asio_rdma::Acceptor acceptor) {
  print_result("listening on " + format_endpoint(acceptor.local_endpoint()));
  for (;;) {
    asio_rdma::ConnectRequest client = co_await acceptor.async_next_request();
    co_spawn(acceptor.get_executor(), serve(std::move(client)), asio::detached);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc != 2) throw std::invalid_argument("arguments: ADDRESS");
  asio::io_context context;
  const asio_rdma::Endpoint local(asio::ip::make_address(argv[1]), 0);
  co_spawn(context, listen(asio_rdma::Acceptor(context, local)), asio::detached);
  context.run();
} catch (const std::exception& error) {
  say(error.what());
  return 1;
}
