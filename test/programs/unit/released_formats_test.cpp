// Version 1 of the programs' handshake, byte for byte. Released programs speak it, so a test here
// is never adapted to the code.

#include <doctest/doctest.h>

#include "common/answer.hpp"
#include "common/request.hpp"

using namespace programs;
using namespace std::string_literals;

namespace {

void check_both_ways(const Request& request, const std::string& bytes) {
  CHECK(encode(request) == bytes);
  CHECK(decode_request(bytes) == request);
  // InfiniBand and RoCE pad private data with zeros.
  CHECK(decode_request(bytes + std::string(56 - bytes.size(), '\0')) == request);
}

}  // namespace

TEST_CASE("a request of version 1 is magic, version, operation, flags, depth, size and seed") {
  check_both_ways({.operation = Operation::write,
                   .verify = true,
                   .more_follow = true,
                   .depth = 0xd1d2d3d4,
                   .size = 0x0e0d0c0b,
                   .seed = 0xf1f2f3f4f5f6f7f8},
                  "ARDM\x01"
                  "\x02"
                  "\x00\x03"
                  "\xd1\xd2\xd3\xd4"
                  "\x00\x00\x00\x00\x0e\x0d\x0c\x0b"
                  "\xf1\xf2\xf3\xf4\xf5\xf6\xf7\xf8"s);
}

TEST_CASE("each operation and each flag of version 1 keeps its number") {
  const std::string size_0 = "\0\0\0\1\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0"s;
  const std::string size_8 = "\0\0\0\1\0\0\0\0\0\0\0\x08\0\0\0\0\0\0\0\0"s;
  check_both_ways({.operation = Operation::send}, "ARDM\1\1\0\0"s + size_0);
  check_both_ways({.operation = Operation::write}, "ARDM\1\2\0\0"s + size_0);
  check_both_ways({.operation = Operation::read}, "ARDM\1\3\0\0"s + size_0);
  check_both_ways({.operation = Operation::fetch_add, .size = 8}, "ARDM\1\4\0\0"s + size_8);
  check_both_ways({.operation = Operation::compare_swap, .size = 8}, "ARDM\1\5\0\0"s + size_8);
  check_both_ways({.operation = Operation::connect}, "ARDM\1\6\0\0"s + size_0);
  check_both_ways({.verify = true}, "ARDM\1\1\0\1"s + size_0);
  check_both_ways({.more_follow = true}, "ARDM\1\1\0\2"s + size_0);
  check_both_ways({.datagrams = true}, "ARDM\1\1\0\4"s + size_0);
}

TEST_CASE("a grant of version 1 is magic, version, depth, memory, port and MTU") {
  const Grant grant{
      .depth = 0xd1d2d3d4,
      .memory = {.address = 0xa1a2a3a4a5a6a7a8, .size = 0xb1b2b3b4b5b6b7b8, .key = 0xc1c2c3c4},
      .datagram_port = 0xe1e2,
      .max_datagram_size = 0x1000};
  const std::string bytes =
      "ARDM\x01"
      "\xd1\xd2\xd3\xd4"
      "\xa1\xa2\xa3\xa4\xa5\xa6\xa7\xa8"
      "\xb1\xb2\xb3\xb4\xb5\xb6\xb7\xb8"
      "\xc1\xc2\xc3\xc4"
      "\xe1\xe2"
      "\x10\x00"s;
  CHECK(encode(grant) == bytes);
  CHECK(decode_grant(bytes) == grant);
  CHECK(decode_grant(bytes + std::string(196 - bytes.size(), '\0')) == grant);
}

TEST_CASE("a refusal of version 1 is magic, version, length and reason") {
  const std::string bytes = "ARDM\x01\x08too busy"s;
  CHECK(encode_refusal("too busy") == bytes);
  CHECK(decode_refusal(bytes) == "too busy");
  CHECK(decode_refusal(bytes + std::string(148 - bytes.size(), '\0')) == "too busy");
}
