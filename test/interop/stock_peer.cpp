// The other end for programs that have a protocol of their own. What they send goes to stdout.
//
//   stock_peer fio|ucmatose|rcopy ADDRESS    Serves one client, on a free port.
//   stock_peer relay ADDRESS TCP-PORT        Joins each Stream to that port of 127.0.0.1.

#include <array>
#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/asio/write.hpp>
#include <boost/endian/arithmetic.hpp>
#include <iostream>

namespace {

namespace asio = boost::asio;
namespace endian = boost::endian;
using namespace asio_rdma;
using Task = asio::awaitable<void>;
using asio::use_awaitable;
using asio::ip::tcp;

void print(asio::const_buffer bytes) {
  std::cout.write(static_cast<const char*>(bytes.data()),
                  static_cast<std::streamsize>(bytes.size()));
}

template <class Listener>
Listener announced(Listener listener) {
  std::cerr << "listening on " << listener.local_endpoint() << '\n';
  return listener;
}

/// False once the peer has disconnected.
asio::awaitable<bool> print_next_message(Connection& connection) {
  error_code error;
  const Message message =
      co_await connection.async_receive_message(redirect_error(use_awaitable, error));
  if (error && error != asio::error::eof) throw boost::system::system_error(error);
  print(message.data());
  co_return !error;
}

/// fio's request, and the answer that lists the server's memory.
struct FioControl {
  struct Block {
    endian::big_uint64_t address;
    endian::big_uint32_t rkey;
    endian::big_uint32_t size;
  };
  static constexpr std::uint32_t write_mode = 1;
  static constexpr std::uint32_t block_size = 16384;

  endian::big_uint32_t mode;
  endian::big_uint32_t count;
  endian::big_uint32_t largest_block;
  endian::big_uint32_t padding;
  std::array<Block, 512> blocks;
};

Task serve_fio(Acceptor acceptor) {
  Connection connection = co_await acceptor.async_accept(use_awaitable);
  FioControl control{};
  const asio::mutable_buffer bytes(&control, sizeof control);
  co_await connection.async_receive(bytes, use_awaitable);
  const bool writes = control.mode == FioControl::write_mode;
  const MemoryRegion block =
      MemoryRegion::allocate(connection.domain(), FioControl::block_size, Access::remote_write);
  control.count = 1;
  control.largest_block = FioControl::block_size;
  control.blocks[0] = {block.remote().address, block.remote().key, FioControl::block_size};
  co_await connection.async_send(bytes, use_awaitable);
  if (writes) {
    co_await connection.async_receive(bytes, use_awaitable);
    print(block.buffer());
  }
  while (co_await print_next_message(connection)) {
  }
}

// The server sends ten messages first, gets as many, and disconnects.
Task serve_ucmatose(Acceptor acceptor) {
  Connection connection = co_await acceptor.async_accept(use_awaitable);
  const std::array<char, 100> message{};
  for (int count = 0; count < 10; ++count) {
    co_await connection.async_send(asio::buffer(message), use_awaitable);
  }
  for (int count = 0; count < 10; ++count) co_await print_next_message(connection);
  co_await connection.async_disconnect(use_awaitable);
}

/// In the sender's byte order.
struct RcopyHeader {
  static constexpr std::uint8_t close = 2;
  static constexpr std::uint8_t write = 3;
  static constexpr std::uint8_t answer = 0x80;

  std::uint8_t version;
  std::uint8_t command;
  std::uint16_t size;
  std::uint32_t status;
  std::uint64_t id;
};

Task serve_rcopy(StreamAcceptor acceptor) {
  Stream stream = co_await acceptor.async_accept(use_awaitable);
  std::vector<char> bytes(1 << 16);
  for (std::uint8_t command = 0; command != RcopyHeader::close;) {
    RcopyHeader header{};
    co_await async_read(stream, asio::buffer(&header, sizeof header), use_awaitable);
    co_await async_read(stream, asio::buffer(bytes, header.size - sizeof header), use_awaitable);
    command = header.command;
    std::uint64_t left = 0;
    if (command == RcopyHeader::write) {
      asio::buffer_copy(asio::buffer(&left, sizeof left), asio::buffer(bytes));
    }
    while (left != 0) {
      const std::size_t size =
          co_await async_read(stream, asio::buffer(bytes, left), use_awaitable);
      print(asio::buffer(bytes, size));
      left -= size;
    }
    header = {0, static_cast<std::uint8_t>(command | RcopyHeader::answer), sizeof header, 0, 0};
    co_await async_write(stream, asio::buffer(&header, sizeof header), use_awaitable);
  }
}

template <class From, class To>
Task pass_on(std::shared_ptr<From> from, std::shared_ptr<To> to) {
  std::vector<char> bytes(1 << 16);
  error_code error;
  const auto token = [&] { return redirect_error(use_awaitable, error); };
  while (!error) {
    const std::size_t size = co_await from->async_read_some(asio::buffer(bytes), token());
    if (!error) co_await async_write(*to, asio::buffer(bytes, size), token());
  }
  to->shutdown(To::shutdown_send, error);
}

Task relay(StreamAcceptor acceptor, std::uint16_t port) {
  for (;;) {
    const auto stream = std::make_shared<Stream>(co_await acceptor.async_accept(use_awaitable));
    const auto socket = std::make_shared<tcp::socket>(acceptor.get_executor());
    socket->connect({asio::ip::address_v4::loopback(), port});
    std::cerr << "relaying\n";
    co_spawn(acceptor.get_executor(), pass_on(stream, socket), asio::detached);
    co_spawn(acceptor.get_executor(), pass_on(socket, stream), asio::detached);
  }
}

Task choose(asio::io_context& io, const std::vector<std::string>& words) {
  const Endpoint local(asio::ip::make_address(words.at(1)), 0);
  if (words[0] == "ucmatose") return serve_ucmatose(announced(Acceptor(io, local)));
  if (words[0] == "rcopy") return serve_rcopy(announced(StreamAcceptor(io, local)));
  if (words[0] == "fio") {
    const ConnectionOptions options{.receive_buffer_size = FioControl::block_size};
    return serve_fio(announced(Acceptor(io, local, options)));
  }
  return relay(announced(StreamAcceptor(io, local)),
               static_cast<std::uint16_t>(std::stoi(words.at(2))));
}

}  // namespace

int main(int argc, char** argv) try {
  asio::io_context io;
  co_spawn(io, choose(io, {argv + 1, argv + argc}), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
  io.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
