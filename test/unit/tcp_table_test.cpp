#include "connection/tcp_table.hpp"

#include <bit>
#include <sstream>

#include "support/checks.hpp"

namespace asio_rdma::detail {

static_assert(std::endian::native == std::endian::little,
              "the listings below are from such a host");

TEST_CASE("the kernel's TCP table tells which sockets wait for their peer") {
  std::istringstream listing(
      "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid\n"
      "   0: 010200C0:1D2F 020200C0:0001 01 00000000:00000010 00:00000000 00000000     0 0\n"
      "   1: 010200C0:1D2F 020200C0:0002 01 00000014:00000000 01:00000015 00000000     0 0\n"
      "   2: 010200C0:1D2F 020200C0:0003 01 00000014:00000000 01:00000015 00000003     0 0\n"
      "   3: 010200C0:1D2F 020200C0:0004 06 00000000:00000000 03:00000015 00000000     0 0\n"
      "   4: B80D0120000000000000000001000000:1D2F B80D0120000000000000000002000000:0001 01 "
      "00000001:00000000 01:00000015 00000000 0 0\n"
      "   5: 010200C0:1D2F 0202");
  TcpTable table;
  table.add(listing);
  const auto find = [&](const std::string& prefix, std::uint16_t port) {
    return table.find({asio::ip::make_address(prefix + "1"), 7471},
                      {asio::ip::make_address(prefix + "2"), port});
  };
  CHECK_FALSE(find("192.0.2.", 1).value().has_unacknowledged);
  CHECK(find("192.0.2.", 2).value().has_unacknowledged);
  CHECK_FALSE(find("192.0.2.", 2).value().retransmitting);
  CHECK(find("192.0.2.", 3).value().retransmitting);
  CHECK_FALSE(find("192.0.2.", 4).has_value());
  CHECK(find("2001:db8::", 1).value().has_unacknowledged);
}

}  // namespace asio_rdma::detail
