// The server of a key-value store. It only lends its memory: no GET or PUT involves its processor.

#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>
#include <vector>

#include "key_value_table.hpp"

namespace asio = boost::asio;
using asio_rdma::Access;

asio::awaitable<void> lend(asio_rdma::ConnectRequest request, asio::mutable_buffer table) {
  const asio_rdma::Device device = request.device();
  Access access = Access::remote_read | Access::remote_write;
  if (device.limits().atomics) {
    access = access | Access::remote_atomic;
  } else {
    std::cerr << device.name() << " has no atomics, so this client cannot lock a slot to PUT\n";
  }
  const asio_rdma::MemoryRegion region(device.default_domain(), table, access);

  // The acceptance tells the client where the table is.
  request.options().private_data = region.remote().to_bytes();
  asio_rdma::Connection connection = co_await request.async_accept();
  co_await connection.async_wait_disconnect();
}

void report(const std::exception_ptr& failure) try {
  if (failure) std::rethrow_exception(failure);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
}

asio::awaitable<void> serve(asio_rdma::Acceptor acceptor, asio::mutable_buffer table) {
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  for (;;) {
    auto [error, request] = co_await acceptor.async_next_request(asio::as_tuple(asio::deferred));
    if (!acceptor.is_open()) throw std::runtime_error(request.diagnostic());
    if (error) std::cerr << request.diagnostic() << '\n';
    if (!error) co_spawn(acceptor.get_executor(), lend(std::move(request), table), report);
  }
}

int main(int argc, char** argv) try {
  const asio_rdma::Endpoint everywhere(
      asio::ip::tcp::v4(), static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 7471));
  std::vector<key_value::Slot> table(key_value::slot_count);
  asio::io_context context;
  co_spawn(context, serve(asio_rdma::Acceptor(context, everywhere), asio::buffer(table)),
           [](const std::exception_ptr& failure) { std::rethrow_exception(failure); });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
