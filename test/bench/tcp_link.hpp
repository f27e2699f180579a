#pragma once

#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>

#include "settings.hpp"

namespace bench {

/// Accepts or connects, as the settings say, and blocks until that is done.
inline asio::ip::tcp::socket open_tcp_link(asio::io_context& context, const Settings& settings) {
  using asio::ip::tcp;
  tcp::socket socket(context);
  if (settings.is_server) {
    tcp::acceptor(context, settings.server).accept(socket);
  } else {
    socket.connect(settings.server);
  }
  socket.set_option(tcp::no_delay(true));
  return socket;
}

}  // namespace bench
