#include <doctest/doctest.h>

#include <cctype>
#include <stdexcept>

#include "chance.hpp"
#include "common/escape.hpp"
#include "common/numbers.hpp"
#include "rdma_pingpong/payload.hpp"
#include "rdma_pingpong/record.hpp"

using namespace programs;

namespace {

asio_rdma::QueuePairAddress any_queue_pair_address(Chance& chance) {
  asio_rdma::QueuePairAddress address;
  address.lid = static_cast<std::uint16_t>(chance.any_magnitude());
  address.qpn = static_cast<std::uint32_t>(chance.any_magnitude() & 0xffffff);
  address.psn = static_cast<std::uint32_t>(chance.any_magnitude() & 0xffffff);
  for (std::uint8_t& byte : address.gid) byte = static_cast<std::uint8_t>(chance.below(256));
  return address;
}

bool is_hexadecimal(char digit) { return std::isxdigit(static_cast<unsigned char>(digit)) != 0; }

}  // namespace

TEST_CASE("an address record is spelled as ibv_rc_pingpong spells it") {
  const asio_rdma::QueuePairAddress address{
      .lid = 0x1a, .qpn = 0x11, .psn = 0xabcdef, .gid = {0xfe, 0x80, 0, 1}};
  CHECK(to_record(address) ==
        std::string("001a:000011:abcdef:fe800001000000000000000000000000") + '\0');
}

TEST_CASE("every address reads back from its record") {
  Chance chance;
  for (int round = 0; round < 1000; ++round) {
    const auto address = any_queue_pair_address(chance);
    REQUIRE(parse_record(to_record(address)) == address);
  }
}

TEST_CASE("a record of any other length is refused") {
  const std::string record = to_record({}) + to_record({});
  for (std::size_t size = 0; size <= record.size(); ++size) {
    if (size == record_size) continue;
    CHECK_THROWS_AS(parse_record(record.substr(0, size)), std::invalid_argument);
  }
}

TEST_CASE("a changed record is taken only if one digit has become another") {
  Chance chance;
  for (int round = 0; round < 5000; ++round) {
    std::string record = to_record(any_queue_pair_address(chance));
    char& place = record[chance.below(record_size)];
    const char before = std::exchange(place, chance.bytes(1)[0]);
    if (place == before || (is_hexadecimal(before) && is_hexadecimal(place))) {
      REQUIRE(to_record(parse_record(record)) == to_lower_case(record));
    } else {
      REQUIRE_THROWS_WITH_AS(parse_record(record), doctest::Contains(escape(record).c_str()),
                             std::invalid_argument);
    }
  }
}

TEST_CASE("a client's payload is recognised, with or without marks, whatever its page size") {
  for (const std::size_t size : {1U, 4096U, 4097U, 65536U, 200000U}) {
    for (const auto page_size : {std::optional<std::size_t>(), {4096}, {16384}, {65536}}) {
      const std::string payload = make_payload(size, page_size);
      CHECK_NOTHROW(check_payload(payload, infer_payload(payload)));
    }
  }
}

TEST_CASE("a wrong byte anywhere in a payload is found, even in the first message") {
  for (const auto page_size : {std::optional<std::size_t>(), {4096}}) {
    const std::string payload = make_payload(4100, page_size);
    for (std::size_t offset = 0; offset < payload.size(); ++offset) {
      std::string message = payload;
      message[offset] = '\x7a';
      const std::string complaint = "byte " + std::to_string(offset) + " is 0x7a";
      REQUIRE_THROWS_WITH(check_payload(message, infer_payload(message)),
                          doctest::Contains(complaint.c_str()));
    }
  }
}
