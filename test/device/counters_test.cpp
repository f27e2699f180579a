#include "support/bed.hpp"

namespace asio_rdma::test {

TEST_CASE("a port's counters grow with its traffic") {
  const Device device = rdma_device();
  const std::map<unsigned, Counters> before = device.counters();
  REQUIRE(before.size() == device.ports().size());
  CHECK_FALSE(before.at(1).contains("lifespan"));
  if (transport_lacks("counters")) return;

  Pair pair;
  pair.check_usable();
  // Soft-RoCE has its own name for it, also under an adapter's personality.
  const std::string packets =
      before.at(1).contains("sent_pkts") ? "sent_pkts" : "port_xmit_packets";
  wait_for([&] { return device.counters().at(1).at(packets) >= before.at(1).at(packets) + 2; });
}

TEST_CASE("an empty Device has no counters") {
  CHECK(thrown_by([] { return Device().counters(); }).code == error::no_device);
  error_code error;
  CHECK(Device().counters(error).empty());
  CHECK(error == error::no_device);
}

}  // namespace asio_rdma::test
