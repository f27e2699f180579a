#include "faults/support/link.hpp"

#include <algorithm>
#include <sstream>
#include <thread>

#include "faults/support/child.hpp"

namespace asio_rdma::test {
namespace {

std::string driver() { return on_iwarp() ? "siw" : "rxe"; }

void network(const std::string& arguments) { shell("'" NETWORK_SCRIPT "' " + arguments); }

struct LinkDevices {
  LinkDevices() {
    network("link-up");
    wait_until_usable(Link::path().client);
    wait_until_usable(Link::path().server);
  }
  LinkDevices(const LinkDevices&) = delete;
  LinkDevices& operator=(const LinkDevices&) = delete;

  // A removal waits for librdmacm, which closes an idle device only when it next lists them.
  ~LinkDevices() {
    Child removal(std::vector<std::string>{NETWORK_SCRIPT, "link-down"});
    for (error_code ignored; !removal.has_ended(); std::this_thread::sleep_for(20ms)) {
      static_cast<void>(devices(ignored));
    }
  }
};

}  // namespace

void wait_until_usable(const asio::ip::address& address) {
  wait_for([&] {
    const std::vector<Device> all = devices();
    return std::any_of(all.begin(), all.end(), [&](const Device& device) {
      const auto addresses = device.addresses();
      return std::count(addresses.begin(), addresses.end(), address) != 0;
    });
  });
}

Link::Link() { static const LinkDevices once; }

Pair::Path Link::path() {
  return {asio::ip::make_address("203.0.113.1"), asio::ip::make_address("203.0.113.2")};
}

std::string Link::client_device() { return driver() + "1"; }

std::string Link::server_device() { return driver() + "2"; }

void Link::impair(const std::string& how) {
  impaired_ = true;
  network("impair " + how);
}

void Link::repair() {
  if (std::exchange(impaired_, false)) network("repair");
}

std::size_t Link::packets_dropped() const {
  REQUIRE(impaired_);
  std::istringstream report(shell("tc -statistics qdisc show"));
  std::size_t total = 0;
  for (std::string word; report >> word;) {
    if (std::size_t count = 0; word == "(dropped" && report >> count) total += count;
  }
  return total;
}

void Link::restore_server_device() {
  shell("rdma link add " + server_device() + " type " + driver() + " netdev v1");
  wait_until_usable(path().server);
}

}  // namespace asio_rdma::test
