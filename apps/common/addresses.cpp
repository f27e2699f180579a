#include "common/addresses.hpp"

#include <algorithm>
#include <asio_rdma/device.hpp>
#include <stdexcept>
#include <utility>

#include "common/escape.hpp"

namespace programs {
namespace {

asio_rdma::Device device_called(const std::string& name) {
  std::string known;
  for (const asio_rdma::Device& device : asio_rdma::devices()) {
    if (device.name() == name) return device;
    known.append(known.empty() ? "" : ", ").append(device.name());
  }
  if (known.empty())
    throw std::runtime_error(make_error_code(asio_rdma::error::no_device).message());
  throw std::runtime_error("there is no device '" + escape(name) + "'; this machine has " + known);
}

}  // namespace

boost::asio::ip::address address_of_device(const std::string& name, Family preferred) {
  using boost::asio::ip::address;
  const std::vector<address> addresses = device_called(name).addresses();
  if (addresses.empty()) {
    throw std::runtime_error(name + " has no IP address; give its network interface one");
  }
  const auto drawbacks = [preferred](const address& candidate) {
    const bool is_link_local = candidate.is_v6() && candidate.to_v6().is_link_local();
    return std::pair(candidate.is_v6() != (preferred == Family::ipv6), is_link_local);
  };
  return *std::min_element(addresses.begin(), addresses.end(),
                           [&drawbacks](const address& left, const address& right) {
                             return drawbacks(left) < drawbacks(right);
                           });
}

asio_rdma::Endpoint listening_endpoint(boost::asio::io_context& context, const std::string& host,
                                       std::uint16_t port) {
  using Resolver = boost::asio::ip::tcp::resolver;
  asio_rdma::error_code error;
  const auto found =
      Resolver(context).resolve(host, std::to_string(port), Resolver::passive, error);
  if (error) throw std::runtime_error("cannot find " + host + ": " + error.message());
  return *found.begin();
}

}  // namespace programs
