#pragma once

// Takes the place of the header of this name in Beast's examples.

#include <boost/asio/ssl.hpp>

inline void load_server_certificate(boost::asio::ssl::context& context) {
  context.use_certificate_chain_file("server.pem");
  context.use_private_key_file("server.pem", boost::asio::ssl::context::pem);
}
