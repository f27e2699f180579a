#pragma once

#include <asio_rdma/acceptor.hpp>
#include <asio_rdma/connector.hpp>
#include <boost/asio/io_context.hpp>
#include <exception>

#include "measurement.hpp"
#include "settings.hpp"

namespace bench {

using asio_rdma::Connection;

/// A context for one thread, in the polling mode that was asked for.
class Context : public asio::io_context {
 public:
  explicit Context(const Settings& settings) : asio::io_context(1) {
    asio_rdma::set_polling(*this, settings.polling);
  }

  /// Runs until it is stopped or has nothing to do.
  void resume() {
    restart();
    run();
  }
};

/// The completion handler of a coroutine that must not fail.
inline void rethrow(const std::exception_ptr& exception) {
  if (exception) std::rethrow_exception(exception);
}

asio_rdma::ConnectionOptions options_for(const Settings& settings);

/// Ends the process, with the diagnostic, if a connect or an accept failed.
void check_made(const boost::system::error_code& error, const Connection& connection);

// These run the context until they are done.
Connection accept_one(Context& context, asio_rdma::Acceptor& acceptor);
Connection connect_one(Context& context, asio_rdma::Connector& connector, const Settings& settings);
/// Accepts or connects, as the settings say.
Connection open_link(Context& context, const Settings& settings,
                     const asio_rdma::ConnectionOptions& options);
void disconnect(Context& context, Connection& connection);

/// `open_link` for the sockets that are built on connections.
template <class Socket, class Acceptor, class Options>
Socket open_socket(Context& context, const Settings& settings, const Options& options) {
  Socket socket(context, options);
  const auto opened = [](error_code error) { check(error); };
  if (settings.is_server) {
    Acceptor acceptor(context, settings.server, options);
    acceptor.async_accept(socket, opened);
    context.resume();
  } else {
    socket.async_connect(settings.server, opened);
    context.resume();
  }
  return socket;
}

}  // namespace bench
