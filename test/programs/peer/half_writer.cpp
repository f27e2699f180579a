// Writes half of a record into the key-value example's table, as a PUT that is under way has.
//
//   half_writer HOST PORT KEY VALUE first|second

#include <asio_rdma/connector.hpp>
#include <boost/asio/io_context.hpp>
#include <iostream>

#include "examples/key_value_table.hpp"

namespace asio = boost::asio;
using asio_rdma::error_code, asio_rdma::RemoteBuffer, key_value::Record;

int main(int argc, char** argv) try {
  if (argc != 6) throw std::invalid_argument("arguments: HOST PORT KEY VALUE first|second");
  const Record record = Record::make(argv[3], argv[4]);
  const std::size_t half = sizeof record / 2;
  const std::size_t skipped = std::string_view(argv[5]) == "first" ? 0 : half;
  const std::size_t offset =
      key_value::slot_offset(argv[3], 0) + offsetof(key_value::Slot, record) + skipped;
  const auto require = [](error_code error, auto...) {
    if (error) throw boost::system::system_error(error);
  };

  asio::io_context context;
  asio_rdma::Connector connector(context);
  asio_rdma::Connection connection;
  connector.async_connect(argv[1], argv[2], [&](error_code error, asio_rdma::Connection made) {
    require(error);
    connection = std::move(made);
    const RemoteBuffer table = RemoteBuffer::from_bytes(connection.peer_private_data());
    connection.async_write(asio::buffer(asio::buffer(&record, sizeof record) + skipped, half),
                           table.slice(offset, half), require);
    connection.async_disconnect(require);
  });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
