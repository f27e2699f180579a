#pragma once

#include <array>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <string>

#include "tcp_link.hpp"

namespace bench {

/// The TCP connection on which two ends tell each other their fabric addresses.
class SideChannel {
 public:
  using Address = std::array<char, 1024>;

  explicit SideChannel(const Settings& settings) : socket_(open_tcp_link(context_, settings)) {}

  [[nodiscard]] std::string local_host() const {
    return socket_.local_endpoint().address().to_string();
  }

  Address exchange(Address address) {
    asio::write(socket_, asio::buffer(address));
    asio::read(socket_, asio::buffer(address));
    return address;
  }

  void wait_for_peer() { exchange({}); }

 private:
  asio::io_context context_{1};
  asio::ip::tcp::socket socket_;
};

}  // namespace bench
