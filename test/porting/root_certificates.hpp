#pragma once

// Takes the place of the header of this name in Beast's examples.

#include <boost/asio/ssl.hpp>

inline void load_root_certificates(boost::asio::ssl::context& context) {
  context.load_verify_file("ca.pem");
}
