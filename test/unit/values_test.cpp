#include <asio_rdma/private_data.hpp>
#include <asio_rdma/remote_buffer.hpp>
#include <asio_rdma/trace.hpp>
#include <set>
#include <utility>

#include "support/checks.hpp"

namespace asio_rdma::test {

// A released format: these bytes never change.
TEST_CASE("a RemoteBuffer's bytes are address, size and key, big-endian") {
  const RemoteBuffer buffer{0x0102030405060708, 0x1112131415161718, 0x21222324};
  const Bytes wire{1,    2,    3,    4,    5,    6,    7,    8,    0x11, 0x12,
                   0x13, 0x14, 0x15, 0x16, 0x17, 0x18, 0x21, 0x22, 0x23, 0x24};
  CHECK(bytes_of(asio::buffer(buffer.to_bytes())) == wire);
  CHECK(RemoteBuffer::from_bytes(asio::buffer(wire)) == buffer);
  CHECK(RemoteBuffer::from_bytes(PrivateData(buffer.to_bytes())) == buffer);

  const RemoteBuffer high{0xf1f2f3f4f5f6f7f8, 0xe1e2e3e4e5e6e7e8, 0xd1d2d3d4};
  const Bytes high_wire{0xf1, 0xf2, 0xf3, 0xf4, 0xf5, 0xf6, 0xf7, 0xf8, 0xe1, 0xe2,
                        0xe3, 0xe4, 0xe5, 0xe6, 0xe7, 0xe8, 0xd1, 0xd2, 0xd3, 0xd4};
  CHECK(bytes_of(asio::buffer(high.to_bytes())) == high_wire);
  CHECK(RemoteBuffer::from_bytes(asio::buffer(high_wire)) == high);
}

TEST_CASE("any 20 bytes survive a round trip; more are ignored, and fewer are an error") {
  for (std::size_t seed = 0; seed < 500; ++seed) {
    Bytes wire = pattern(seed % 40, seed);
    error_code error;
    const RemoteBuffer buffer = RemoteBuffer::from_bytes(asio::buffer(wire), error);
    REQUIRE(error == (wire.size() < 20 ? asio::error::message_size : success));
    wire.resize(20);
    if (!error) REQUIRE(bytes_of(asio::buffer(buffer.to_bytes())) == wire);
  }
}

TEST_CASE("a slice stays within its buffer, whatever the numbers") {
  const RemoteBuffer buffer{1000, 100, 7};
  CHECK(buffer.slice(10, 90) == RemoteBuffer{1010, 90, 7});
  CHECK(buffer.slice(100, 0) == RemoteBuffer{1100, 0, 7});
  const auto refused = [](const RemoteBuffer& whole, std::uint64_t offset, std::uint64_t size) {
    return thrown_by([&] { return whole.slice(offset, size); }).code == error::out_of_bounds;
  };
  CHECK(refused(buffer, 10, 91));
  CHECK(refused(buffer, 101, 0));
  CHECK(refused(buffer, 2, UINT64_MAX));
  CHECK(refused({UINT64_MAX - 5, 100, 7}, 0, 10));
}

TEST_CASE("private data is made from text or bytes, and too much stays too much") {
  CHECK(PrivateData().empty());
  CHECK(PrivateData("abc").view() == "abc");
  CHECK(PrivateData(std::string("a\0b", 3)).size() == 3);
  CHECK(PrivateData(asio::buffer("abc", 2)).view() == "ab");
  CHECK(bytes_of(PrivateData(pattern(196))) == pattern(196));
  CHECK(PrivateData(pattern(256 + 10)).size() > PrivateData::max_accept_size);
}

TEST_CASE("every error has a message of its own, with a cause and a remedy") {
  std::set<std::string> seen;
  for (int value = error::no_device; value <= error::not_a_message_socket; ++value) {
    const std::string message = error::category().message(value);
    CHECK_CONTAINS(message, "; ");
    CHECK(seen.insert(message).second);
  }
  CHECK(error::category().message(0) == "Unknown asio_rdma error");
}

TEST_CASE("a step of the trace prints as one line") {
  const TraceEvent event{.kind = TraceEvent::Kind::event,
                         .id = 3,
                         .name = "RDMA_CM_EVENT_REJECTED",
                         .detail = "148 bytes",
                         .purpose = "why",
                         .status = 28,
                         .time = {},
                         .duration = 1500us};
  CHECK(to_string(event) ==
        "#3 event RDMA_CM_EVENT_REJECTED        1500 us  why [status 28] (148 bytes)");
}

TEST_CASE("private data from an array of char holds nothing from behind the string's end") {
  // NOLINTBEGIN(modernize-avoid-c-arrays)
  char name[32] = "bob\0an older secret";
  const char unterminated[3] = {'a', 'b', 'c'};
  // NOLINTEND(modernize-avoid-c-arrays)
  CHECK(PrivateData(name).view() == "bob");
  CHECK(PrivateData(std::as_const(name)).view() == "bob");
  CHECK(PrivateData::from_text(name).view() == "bob");
  CHECK(PrivateData::from_text(unterminated).view() == "abc");
  CHECK(PrivateData::from_text({name, 2}).view() == "bo");
  CHECK(PrivateData::from_bytes(asio::buffer(name)).size() == 32);
}

TEST_CASE("a RemoteBuffer's own bytes give it back") {
  const RemoteBuffer remote{1, 2, 3};
  CHECK(RemoteBuffer::from_bytes(remote.to_bytes()) == remote);
}

}  // namespace asio_rdma::test
