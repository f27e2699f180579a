// The wire formats of a stream, and each thing that a peer can get wrong.

#include "support/checks.hpp"
#include "support/protocol_end.hpp"

namespace asio_rdma::test {
namespace {

using rsocket::Notice;

constexpr rsocket::Hello good_hello{.order = std::endian::little,
                                    .credits = 384,
                                    .table = {0x0102030405060708, 0x0a0b0c0d, 2},
                                    .first_piece = {0x1112131415161718, 0x1a1b1c1d, 65536}};

template <class Call>
std::string violation_of(Call call) {
  try {
    call();
    return "none";
  } catch (const rsocket::Violation& violation) {
    return violation.what();
  }
}

template <class Change>
std::string violation_of_hello(Change change, bool iwarp = false) {
  rsocket::Hello hello = good_hello;
  change(hello);
  return violation_of([&] { rsocket::decode_hello(encode(hello), iwarp); });
}

/// Our end, with halves of 100 bytes and a window of 4, facing a peer that the test plays.
struct Facing {
  explicit Facing(bool iwarp = false, const rsocket::Hello& peer = good_hello,
                  rsocket::Protocol::Role role = rsocket::Protocol::Role::client) {
    end.meet(peer, role, iwarp);
  }

  std::string hears(Notice notice, std::size_t written = 0) {
    return violation_of([&] { end.notify(notice.bits(), written); });
  }
  std::string hears_data(std::uint32_t size) { return hears({Notice::data, size}, size); }
  std::string hears_piece(unsigned slot, const rsocket::Piece& piece) {
    end.place(ProtocolEnd::table_address + 16 * slot, encode(piece, std::endian::native));
    return hears({Notice::credit, 384}, 16);
  }
  /// Tells how many of `size` bytes the stream accepts.
  std::size_t accept(std::size_t size) {
    const std::vector<std::byte> bytes(size);
    std::size_t accepted = 0;
    while (const std::size_t more = end.write(std::span(bytes).subspan(accepted))) accepted += more;
    return accepted;
  }
  /// Takes and completes all steps, and gives those with stream bytes.
  std::vector<rsocket::Step> writes() {
    std::vector<rsocket::Step> steps;
    while (const auto step = end->take_step()) {
      if (!step->bytes.empty()) steps.push_back(*step);
      end->on_step_complete();
    }
    return steps;
  }

  ProtocolEnd end{100, 4, 200'000};
};

}  // namespace

// A released format: these bytes never change.
TEST_CASE("a hello has librdmacm's layout, and ignores padding, unknown flags and unused bytes") {
  const Bytes expected{1, 0, 1, 128, 0,  0,  0,  0,  1,  2,  3,  4,  5,  6,  7,  8,  10, 11, 12, 13,
                       0, 0, 0, 2,   17, 18, 19, 20, 21, 22, 23, 24, 26, 27, 28, 29, 0,  1,  0,  0};
  CHECK(bytes_of(asio::buffer(encode(good_hello))) == expected);
  CHECK(rsocket::decode_hello(std::as_bytes(std::span(expected)), false) == good_hello);

  // A big-endian host sets one flag. The hello's own fields are big-endian from any host.
  rsocket::Hello big = good_hello;
  big.order = std::endian::big;
  Bytes sent = expected;
  sent[1] = 1;
  CHECK(bytes_of(asio::buffer(encode(big))) == sent);
  CHECK(rsocket::decode_hello(std::as_bytes(std::span(sent)), false) == big);

  sent[1] = 0x7e;
  std::fill(&sent[4], &sent[8], 0xff);
  sent.resize(196);
  CHECK(rsocket::decode_hello(std::as_bytes(std::span(sent)), false) == good_hello);
}

TEST_CASE("each fault of a hello is refused by name") {
  auto bytes = encode(good_hello);
  const auto decode = [&](std::size_t size) {
    return violation_of([&] { rsocket::decode_hello(std::span(bytes).first(size), false); });
  };
  CHECK(decode(0) == "it sent no hello");
  CHECK(decode(39) == "its hello has 39 bytes, not 40");
  bytes[0] = std::byte{2};
  CHECK(decode(40) == "its hello has version 2");

  CHECK(violation_of_hello([](auto& hello) { hello.credits = 2; }) == "none");
  CHECK_CONTAINS(violation_of_hello([](auto& hello) { hello.credits = 1; }), "credits");
  CHECK_CONTAINS(violation_of_hello([](auto& hello) { hello.table.size = 1; }), "1 slots");
  CHECK(violation_of_hello([](auto& hello) { hello.table.size = 1024; }) == "none");
  CHECK_CONTAINS(violation_of_hello([](auto& hello) { hello.table.size = 1025; }), "1025 slots");
  CHECK_CONTAINS(violation_of_hello([](auto& hello) { hello.table.address = ~0ULL - 31; }),
                 "wraps");
  CHECK_CONTAINS(violation_of_hello([](auto& hello) { hello.first_piece.size = 0; }), "empty");
  CHECK_CONTAINS(violation_of_hello([](auto& hello) { hello.first_piece.address = ~0ULL; }),
                 "wraps");

  const auto foreign = [](auto& hello) {
    hello.order = std::endian::native == std::endian::big ? std::endian::little : std::endian::big;
  };
  CHECK(violation_of_hello(foreign) == "none");
  CHECK_CONTAINS(violation_of_hello(foreign, true), "byte order");
}

TEST_CASE("a data notice needs bytes, room in the piece, a credit and an open direction") {
  for (const bool iwarp : {false, true}) {
    CHECK_CONTAINS(Facing(iwarp).hears_data(0), "reported 0 bytes");
    CHECK_CONTAINS(Facing(iwarp).hears_data(101), "100 were left");

    Facing unannounced(iwarp);
    CHECK(unannounced.hears_data(100) == "none");
    CHECK_CONTAINS(unannounced.hears_data(1), "0 were left");

    Facing spanning(iwarp);
    spanning.writes();
    CHECK(spanning.hears_data(60) == "none");
    CHECK_CONTAINS(spanning.hears_data(41), "40 were left");

    Facing greedy(iwarp);
    for (int count = 0; count < 4; ++count) CHECK(greedy.hears_data(1) == "none");
    CHECK_CONTAINS(greedy.hears_data(1), "without a credit");

    for (const std::uint32_t goodbye : {Notice::shutdown, Notice::disconnect}) {
      Facing late(iwarp);
      CHECK(late.hears({Notice::control, goodbye}) == "none");
      CHECK_CONTAINS(late.hears_data(1), "after its shutdown");
    }
  }
  CHECK_CONTAINS(Facing().hears({Notice::data, 5}, 4), "reported 5 bytes, but wrote 4");
}

TEST_CASE("a credit limit may repeat and may have high bits, but may not go back or too far") {
  Facing facing;
  facing.accept(1);
  facing.writes();
  CHECK(facing.hears({Notice::credit, 384}) == "none");
  CHECK(facing.hears({Notice::credit, 0x10000 + 385}) == "none");
  CHECK_CONTAINS(facing.hears({Notice::credit, 384}), "from 385 to 384");
  CHECK_CONTAINS(facing.hears({Notice::credit, 386}), "beyond its window");
  CHECK_CONTAINS(facing.hears({Notice::credit, 0}), "backwards");
}

TEST_CASE("an announced piece must have bytes, must not wrap, and must go to a free slot") {
  CHECK_CONTAINS(Facing().hears_piece(1, {5, 5, 0}), "empty");
  CHECK_MESSAGE(Facing(true).hears_piece(1, {5, 5, 0}) == "none", "there it means not yet");
  for (const bool iwarp : {false, true}) {
    CHECK_CONTAINS(Facing(iwarp).hears_piece(1, {~0ULL, 5, 2}), "wraps");
    Facing facing(iwarp);
    CHECK(facing.hears_piece(1, {5, 5, 5}) == "none");
    CHECK_CONTAINS(facing.hears_piece(0, {5, 5, 5}), "in use");
  }
}

TEST_CASE("only the checked copy of a slot is used, and writes are cut to size") {
  Facing facing;
  CHECK(facing.hears_piece(1, {1'000'000, 9, UINT32_MAX}) == "none");
  facing.end.place(ProtocolEnd::table_address + 16,
                   encode(rsocket::Piece{1, 2, 3}, std::endian::native));
  facing.accept(150'000);
  const std::vector<rsocket::Step> steps = facing.writes();
  REQUIRE(steps.size() == 3);
  CHECK(steps[0].address == good_hello.first_piece.address);
  CHECK(steps[1].address == 1'000'000);
  CHECK(steps[1].key == 9);
  CHECK(steps[1].notice.bits() == 65536);
  CHECK(steps[2].address == 1'065'536);
  CHECK(steps[2].bytes.size() == 150'000 - 2 * 65536);
}

TEST_CASE("a notice must have its transport's form and a known kind") {
  const std::array<std::byte, 4> word{};
  CHECK_CONTAINS(
      violation_of([&] { Facing().end->on_received({.immediate = 1, .message = word}); }),
      "not a write");
  CHECK_CONTAINS(
      violation_of([&] { Facing(true).end->on_received({.message = std::span(word).first(3)}); }),
      "notice of 3 bytes");
  for (const std::uint32_t kind : {1U, 3U, 5U}) {
    CHECK_CONTAINS(Facing().hears(Notice::from_bits(kind << 29)), "unknown kind");
  }
  Facing tolerant;
  CHECK(tolerant.hears({Notice::unused, 1}) == "none");
  CHECK(tolerant.hears({Notice::iomap, 1}) == "none");
  CHECK(tolerant.hears({Notice::control, 1}) == "none");
  CHECK_FALSE(tolerant.end->has_all_bytes());
}

TEST_CASE("announcements begin at slot 1, go round the peer's table, and are in its byte order") {
  rsocket::Hello peer = good_hello;
  peer.order = std::endian::big;
  peer.table.size = 3;
  Facing facing(false, peer);
  for (const std::uint64_t number : {1U, 2U, 3U, 4U}) {
    const auto step = facing.end->take_step();
    REQUIRE((step && step->announcement));
    CHECK(step->address == peer.table.address + number % 3 * 16);
    CHECK(rsocket::decode_piece(*step->announcement, std::endian::big) ==
          rsocket::Piece{ProtocolEnd::ring_address + number % 2 * 100, ProtocolEnd::key, 100});
    CHECK(facing.hears_data(100) == "none");
    CHECK_FALSE(facing.end->take_step());
    facing.end->consume(100);
  }
}

TEST_CASE("a lone write leaves at once, and small ones behind it merge") {
  Facing facing;
  facing.writes();
  facing.accept(10);
  CHECK(facing.end->take_step()->bytes.size() == 10);
  for (int count = 0; count < 50; ++count) {
    facing.accept(10);
    CHECK_FALSE(facing.end->take_step());
  }
  facing.end->on_step_complete();
  CHECK(facing.end->take_step()->bytes.size() == 500);
  facing.accept(20'000);
  CHECK_MESSAGE(facing.end->take_step()->bytes.size() == 20'000, "a large one does not wait");
}

TEST_CASE("bytes are accepted only as far as the peer has room, and then leave with the goodbye") {
  Facing facing;
  facing.writes();
  CHECK(facing.accept(100'000) == good_hello.first_piece.size);
  CHECK(facing.hears_piece(1, {1'000'000, 9, 10}) == "none");
  CHECK(facing.accept(100) == 10);
  facing.end->disconnect();
  std::size_t posted = 0;
  Notice last;
  while (const auto step = facing.end->take_step()) {
    posted += step->bytes.size();
    last = step->notice;
  }
  CHECK(posted == good_hello.first_piece.size + 10);
  CHECK(last.bits() == Notice{Notice::control, Notice::disconnect}.bits());
}

TEST_CASE("some of the peer's credits stay unused, but never more than half") {
  for (const auto& [granted, used] : {std::pair{384, 328}, {16, 8}, {3, 2}, {2, 1}}) {
    rsocket::Hello peer = good_hello;
    peer.credits = static_cast<std::uint16_t>(granted);
    Facing facing(false, peer);
    int writes = -1;
    do {
      facing.accept(1);
      ++writes;
    } while (!facing.writes().empty());
    CHECK(writes == used);
  }
}

TEST_CASE("a peer that has shut down may leave once the goodbye is posted, and no sooner") {
  for (const bool has_shut_down : {false, true}) {
    Facing facing;
    facing.writes();
    if (has_shut_down) CHECK(facing.hears({Notice::control, Notice::shutdown}) == "none");
    facing.end->disconnect();
    CHECK_FALSE(facing.end->peer_may_answer_by_leaving());
    REQUIRE(facing.end->take_step().has_value());
    CHECK_FALSE(facing.end->has_said_goodbye());
    CHECK(facing.end->peer_may_answer_by_leaving() == has_shut_down);
  }
}

TEST_CASE("only pieces that were announced can be reclaimed, and only reclaimed ones returned") {
  rsocket::Hello ours = good_hello;
  ours.is_ours = true;
  CHECK_CONTAINS(Facing(false, ours).hears({Notice::control, Notice::returned}), "not reclaimed");
  CHECK_CONTAINS(Facing(false, ours).hears({Notice::control, Notice::reclaim | 2}),
                 "not announced");
  CHECK_MESSAGE(Facing().hears({Notice::control, Notice::returned}) == "none", "as librdmacm does");

  Facing facing(false, ours);
  facing.writes();
  CHECK(facing.accept(10) == 10);
  CHECK(facing.hears({Notice::control, Notice::reclaim | 1}) == "none");
  CHECK(facing.end->take_step()->bytes.size() == 10);
  CHECK(facing.end->take_step()->notice.bits() == Notice{Notice::control, Notice::returned}.bits());
  CHECK(facing.accept(10) == 0);
}

TEST_CASE("an iWARP server sends nothing before the client's first notice") {
  Facing facing(true, good_hello, rsocket::Protocol::Role::server);
  CHECK(facing.accept(1) == 0);
  CHECK_FALSE(facing.end->take_step());
  CHECK(facing.hears_data(1) == "none");
  CHECK(facing.accept(1) == 1);
  CHECK(facing.writes().size() == 1);
}

}  // namespace asio_rdma::test
