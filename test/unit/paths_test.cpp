#include <cstring>

#include "datagram/peer_path.hpp"
#include "device/addresses.hpp"
#include "setup/direct_path.hpp"
#include "support/checks.hpp"

namespace asio_rdma::detail {
namespace {

Gid gid_of(const char* text) { return asio::ip::make_address_v6(text).to_bytes(); }

bool any_address(const asio::ip::address& /*address*/) { return true; }

std::string source_in(const test::Bytes& header) {
  ibv_grh native{};
  std::memcpy(&native, header.data(), sizeof native);
  return to_address(source_of(native)).to_string();
}

}  // namespace

TEST_CASE("the best GID is RoCE v2, and IPv4 before IPv6 before link-local") {
  Port port{.transport = Transport::roce,
            .gids = {{0, gid_of("::ffff:192.0.2.1"), GidType::roce_v1, {}},
                     {1, gid_of("fe80::1"), GidType::roce_v2, {}},
                     {2, gid_of("2001:db8::1"), GidType::roce_v2, {}},
                     {5, gid_of("::ffff:192.0.2.1"), GidType::roce_v2, {}}}};
  for (const unsigned best : {5U, 2U, 1U, 0U}) {
    CHECK(choose_gid(port, std::nullopt, any_address)->index == best);
    CHECK(choose_gid(port, 0, any_address)->index == 0);
    port.gids.pop_back();
  }
}

TEST_CASE("a GID of this network namespace comes before any other") {
  const Port port{.transport = Transport::roce,
                  .gids = {{0, gid_of("::ffff:192.0.2.9"), GidType::roce_v2, {}},
                           {1, gid_of("2001:db8::1"), GidType::roce_v2, {}}}};
  const auto only_ipv6 = [](const asio::ip::address& address) { return address.is_v6(); };
  CHECK(choose_gid(port, std::nullopt, only_ipv6)->index == 1);
}

TEST_CASE("on InfiniBand the LID serves, and a GID only if one is asked for") {
  const Port port{.transport = Transport::infiniband,
                  .lid = 7,
                  .gids = {{0, gid_of("fe80::2:c903:0:1"), GidType::infiniband, {}}}};
  CHECK_FALSE(choose_gid(port, std::nullopt, any_address).has_value());
  CHECK(choose_gid(port, 0, any_address).has_value());
  const auto refusal = [](const QueuePairAddress& remote, std::uint16_t own_lid) {
    return test::thrown_by([&] { return validate(remote, {.lid = own_lid}), 0; }).what;
  };
  CHECK(refusal({.lid = 9, .qpn = 20}, 7).empty());
  CHECK_CONTAINS(refusal({.qpn = 20}, 7), "no LID");
  CHECK_CONTAINS(refusal({.lid = 9, .qpn = 20}, 0), "no GID");
  CHECK_CONTAINS(refusal({.lid = 9, .qpn = 1U << 24}, 7), "QPN");
}

TEST_CASE("a datagram's source is found in either header, whatever lies before an IPv4 one") {
  const test::Bytes ipv4{0x45, 0,    0,   0x54, 0, 0, 0x40, 0, 0x40, 0x11,
                         0xb6, 0x8f, 192, 0,    2, 8, 192,  0, 2,    1};
  for (std::size_t seed = 0; seed < 500; ++seed) {
    test::Bytes header = test::pattern(20, seed);
    header.insert(header.end(), ipv4.begin(), ipv4.end());
    REQUIRE(source_in(header) == "192.0.2.8");
  }
  test::Bytes ipv6(40);
  ipv6[0] = 0x60;
  const Gid source = gid_of("2001:db8::4500:7");
  std::copy(source.begin(), source.end(), &ipv6[8]);
  CHECK(source_in(ipv6) == "2001:db8::4500:7");
}

}  // namespace asio_rdma::detail
