#include "link.hpp"

#include "measurement.hpp"

namespace bench {
namespace {

auto store_in(Connection& place) {
  return [&place](error_code error, Connection connection) {
    check_made(error, connection);
    place = std::move(connection);
  };
}

}  // namespace

asio_rdma::ConnectionOptions options_for(const Settings& settings) {
  return {.send_depth = settings.send_depth, .receive_depth = settings.receive_depth};
}

void check_made(const error_code& error, const Connection& connection) {
  if (error) fail(error.message() + ": " + connection.diagnostic());
}

Connection accept_one(Context& context, asio_rdma::Acceptor& acceptor) {
  Connection connection;
  acceptor.async_accept(store_in(connection));
  context.resume();
  return connection;
}

Connection connect_one(Context& context, asio_rdma::Connector& connector,
                       const Settings& settings) {
  Connection connection;
  connector.async_connect(settings.server, store_in(connection));
  context.resume();
  return connection;
}

Connection open_link(Context& context, const Settings& settings,
                     const asio_rdma::ConnectionOptions& options) {
  if (settings.is_server) {
    asio_rdma::Acceptor acceptor(context, settings.server, options);
    return accept_one(context, acceptor);
  }
  asio_rdma::Connector connector(context, options);
  return connect_one(context, connector, settings);
}

void disconnect(Context& context, Connection& connection) {
  connection.async_disconnect([&context](error_code error) {
    check(error);
    context.stop();
  });
  context.resume();
}

}  // namespace bench
