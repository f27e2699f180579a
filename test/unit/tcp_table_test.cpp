#include "connection/tcp_table.hpp"

#include <bit>
#include <sstream>

#include "connection/tcp_progress.hpp"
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
      "   5: 010200C0:1D2F 020200C0:0005 01 00000014:00000000 04:00000015 00000000     0 12\n"
      "   6: 010200C0:1D2F 0202");
  TcpTable table;
  table.add(listing);
  const auto find = [&](const std::string& prefix, std::uint16_t port) {
    return table.find({asio::ip::make_address(prefix + "1"), 7471},
                      {asio::ip::make_address(prefix + "2"), port});
  };
  CHECK(find("192.0.2.", 1).value().unacknowledged == 0);
  CHECK(find("192.0.2.", 2).value().unacknowledged == 20);
  CHECK(find("192.0.2.", 2).value().unanswered_retries == 0);
  CHECK(find("192.0.2.", 3).value().unanswered_retries == 3);
  CHECK(find("192.0.2.", 5).value().unanswered_retries == 12);
  CHECK_FALSE(find("192.0.2.", 4).has_value());
  CHECK(find("2001:db8::", 1).value().unacknowledged == 1);
}

TEST_CASE("only an acknowledgement shows that a TCP socket's path is open") {
  using Path = Liveness::Path;
  TcpProgress progress;
  CHECK(progress.path({.unacknowledged = 0, .acknowledged = 100}) == Path::unknown);
  CHECK(progress.path({.unacknowledged = 20, .acknowledged = 100}) == Path::stuck);
  CHECK(progress.path({.unacknowledged = 40, .acknowledged = 100}) == Path::stuck);
  CHECK(progress.path({.unacknowledged = 40, .acknowledged = 101, .unanswered_retries = 1}) ==
        Path::moving);
  // Without sock_diag there are only the retries to go by.
  CHECK(progress.path({.unacknowledged = 40}) == Path::moving);
  CHECK(progress.path({.unacknowledged = 40, .unanswered_retries = 1}) == Path::stuck);
}

TEST_CASE(
    "a TCP socket has delivered once its earlier bytes are acknowledged, however busy it is") {
  TcpProgress progress;
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 50, .acknowledged = 100}));
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 900, .acknowledged = 149}));
  CHECK(progress.has_delivered({.unacknowledged = 900, .acknowledged = 150}));
  progress.begin_delivery();
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 900, .acknowledged = 150}));
  CHECK_FALSE(progress.has_delivered({.unacknowledged = 1}));
  CHECK(progress.has_delivered({.unacknowledged = 0}));
}

}  // namespace asio_rdma::detail
