#include <doctest/doctest.h>

#include <algorithm>

#include "chance.hpp"
#include "common/answer.hpp"
#include "common/escape.hpp"
#include "common/request.hpp"
#include "common/wire.hpp"

using namespace programs;
using namespace std::string_literals;

namespace {

Request any_request(Chance& chance) {
  const auto operation = static_cast<Operation>(1 + chance.below(6));
  return {.operation = operation,
          .verify = chance.below(2) == 0,
          .more_follow = chance.below(2) == 0,
          .depth = static_cast<std::uint32_t>(1 + chance.below(UINT32_MAX)),
          .size = is_atomic(operation) ? 8 : chance.below(max_size(operation) + 1),
          .seed = chance.any_magnitude(),
          .datagrams = operation == Operation::send && chance.below(2) == 0};
}

}  // namespace

TEST_CASE("a request survives padding, and is refused if it is cut short") {
  Chance chance;
  for (int round = 0; round < 2000; ++round) {
    const Request request = any_request(chance);
    const std::string data = encode(request);
    REQUIRE(decode_request(data + std::string(chance.below(29), '\0')) == request);
    REQUIRE_THROWS_AS(decode_request(data.substr(0, chance.below(data.size()))), HandshakeError);
  }
}

TEST_CASE("a damaged request is refused, or else is in range and means what its bytes say") {
  Chance chance;
  int accepted = 0;
  for (int round = 0; round < 10000; ++round) {
    std::string data = encode(any_request(chance));
    data[chance.below(data.size())] = chance.bytes(1)[0];
    Request request;
    try {
      request = decode_request(data);
    } catch (const HandshakeError&) {
      continue;
    }
    ++accepted;
    REQUIRE(request.depth > 0);
    REQUIRE(request.size <= max_size(request.operation));
    REQUIRE(encode(request) == data);
  }
  CHECK(accepted > 1000);
  CHECK(accepted < 9000);
}

TEST_CASE("only sends may be asked for as datagrams") {
  CHECK(encode(Request{.datagrams = true}).substr(5, 3) == "\1\0\4"s);
  CHECK_THROWS_WITH(
      decode_request(encode(Request{.operation = Operation::read, .datagrams = true})),
      "datagrams cannot read");
}

TEST_CASE("another version is named, and its refusal can still be read") {
  CHECK_THROWS_WITH(decode_request("ARDM\x09"),
                    "handshake version 9 is not supported, only version 1");
  CHECK(decode_refusal("ARDM\x09\2no") == "no");
}

TEST_CASE("a grant reads back, unless it is cut short or allows nothing") {
  const Grant grant{7, {.address = UINT64_MAX, .size = 1, .key = 0x80000000}, 40000, 4096};
  const std::string data = encode(grant);
  CHECK(decode_grant(data + "padding") == grant);
  for (std::size_t size = 0; size < data.size(); ++size) {
    CHECK_THROWS_AS(decode_grant(data.substr(0, size)), HandshakeError);
  }
  CHECK_THROWS_AS(decode_grant(encode(Grant{})), HandshakeError);
}

TEST_CASE("any reason fits a rejection, and is printable once escaped") {
  Chance chance;
  for (std::size_t size = 0; size < 400; ++size) {
    const std::string reason = chance.bytes(size);
    const std::string data = encode_refusal(reason);
    REQUIRE(data.size() <= 148);
    REQUIRE(decode_refusal(data + '\0') == reason.substr(0, 142));
    REQUIRE_FALSE(decode_refusal(data.substr(0, data.size() - 1)));
    const std::string shown = escape(reason);
    REQUIRE(std::all_of(shown.begin(), shown.end(), [](char c) { return c >= ' ' && c <= '~'; }));
  }
  CHECK_FALSE(decode_refusal(std::string(148, '\0')));
}
