#include "common/addresses.hpp"

#include <algorithm>
#include <stdexcept>
#include <utility>

#include "common/escape.hpp"

namespace programs {

asio_rdma::Device find_device(const std::string& name) {
  std::string known;
  for (const asio_rdma::Device& device : asio_rdma::devices()) {
    if (device.name() == name) return device;
    known.append(known.empty() ? "" : ", ").append(device.name());
  }
  if (known.empty())
    throw std::runtime_error(make_error_code(asio_rdma::error::no_device).message());
  throw std::runtime_error("there is no device '" + escape(name) + "'; this machine has " + known);
}

boost::asio::ip::address address_of_device(const std::string& name, Family preferred) {
  using boost::asio::ip::address;
  const std::vector<address> addresses = find_device(name).addresses();
  if (addresses.empty()) {
    throw std::runtime_error(name + " has no IP address; give its network interface one");
  }
  const auto drawbacks = [preferred](const address& candidate) {
    return std::pair(candidate.is_v6() != (preferred == Family::ipv6), is_link_local(candidate));
  };
  return *std::min_element(addresses.begin(), addresses.end(),
                           [&drawbacks](const address& left, const address& right) {
                             return drawbacks(left) < drawbacks(right);
                           });
}

asio_rdma::Endpoint listening_endpoint(const boost::asio::any_io_executor& executor,
                                       const std::string& host, std::uint16_t port) {
  using boost::asio::ip::tcp;
  asio_rdma::error_code error;
  if (host.empty()) {
    tcp::socket(executor).open(tcp::v6(), error);
    return {error ? tcp::v4() : tcp::v6(), port};
  }
  const auto found =
      tcp::resolver(executor).resolve(host, std::to_string(port), tcp::resolver::passive, error);
  if (error) throw std::runtime_error("cannot find " + host + ": " + error.message());
  return *found.begin();
}

}  // namespace programs
