#pragma once

#include <asio_rdma/connection.hpp>
#include <boost/asio/io_context.hpp>
#include <string>

// The library's state in words.

namespace programs {

namespace asio = boost::asio;
using asio_rdma::error_code;

/// "192.0.2.1:7471" or "[2001:db8::1]:7471".
inline std::string format_endpoint(const asio_rdma::Endpoint& endpoint) {
  const std::string address = endpoint.address().to_string();
  return (endpoint.address().is_v6() ? '[' + address + ']' : address) + ':' +
         std::to_string(endpoint.port());
}

/// The cause and remedy of `error`, with the figures that a connection or socket has of it.
template <class IoObject>
std::string explain(error_code error, const IoObject& object) {
  const std::string message = error == asio::error::eof ? "the peer has left" : error.message();
  std::string diagnostic = object.diagnostic();
  if (diagnostic.find(message) != std::string::npos) return diagnostic;
  return diagnostic.empty() ? message : message + " (" + diagnostic + ")";
}

}  // namespace programs
