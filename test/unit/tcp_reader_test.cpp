// How a MessageSocket finds its messages in a TCP connection's bytes.

#include "message/tcp_reader.hpp"

#include <doctest/doctest.h>

#include <random>

namespace asio_rdma::detail::messages {
namespace {

const std::string tcp_hello("ARMC\2\0\0\x20\0\0\x20\0\0\2\0\0\0\0\0\0\x40\0\0\0", 24);

std::string size_field(std::uint64_t size) {
  const SizeField field = size;
  return {reinterpret_cast<const char*>(field.data()), sizeof field};
}

/// Takes from `wire` what fits, but at most `most` bytes.
void feed(TcpReader& reader, std::string_view& wire, std::size_t most) {
  const std::size_t size = asio::buffer_copy(reader.room(), asio::buffer(wire), most);
  reader.commit(size);
  wire.remove_prefix(size);
  reader.parse();
}

}  // namespace

TEST_CASE("messages on TCP are found whole, however their bytes are cut") {
  for (unsigned seed = 0; seed < 200; ++seed) {
    CAPTURE(seed);
    std::mt19937 random(seed);
    const auto up_to_a_power = [&] { return random() % (1U << (random() % 15)); };
    std::vector<std::string> sent(random() % 12);
    std::string bytes = tcp_hello;
    for (std::string& message : sent) {
      message.resize(up_to_a_power());
      std::ranges::generate(message, [&] { return static_cast<char>(random() | 0xfe); });
      bytes += size_field(message.size()) + message;
    }
    bytes += size_field(end_mark);

    TcpReader reader(1 << 14);
    std::string_view wire = bytes;
    std::vector<std::string> found(1);
    for (; !reader.has_ended(); reader.parse()) {
      const asio::const_buffer here = reader.buffered();
      if (!reader.has_message() || (here.size() < reader.rest_of_message() && random() % 2 != 0)) {
        REQUIRE(!wire.empty());
        feed(reader, wire, 1 + up_to_a_power());
        continue;
      }
      std::string_view part(static_cast<const char*>(here.data()), here.size());
      if (part.empty()) {
        part = wire.substr(0, std::min<std::size_t>(reader.rest_of_message(), up_to_a_power()));
        wire.remove_prefix(part.size());
      }
      found.back() += part;
      reader.take(part.size());
      if (!reader.has_message()) found.emplace_back();
    }
    found.pop_back();
    CHECK((found == sent));
    CHECK(reader.hello()->max_message_size == 1 << 30);
  }
}

TEST_CASE("on TCP a stranger is known by its first byte, and an absurd size by its field") {
  TcpReader reader(1000);
  std::string bytes = "G";
  const char* rule = "its first bytes are no MessageSocket's hello";
  SUBCASE("a stranger") {}
  SUBCASE("a size") {
    bytes = tcp_hello + size_field(1001);
    rule = "it announced 1001 bytes, above max_message_size";
  }
  std::string_view wire = bytes;
  CHECK_THROWS_WITH_AS(feed(reader, wire, bytes.size()), rule, Violation);
}

}  // namespace asio_rdma::detail::messages
