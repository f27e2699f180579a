// The wire formats of a message socket, and each thing that a peer can get wrong.

#include <boost/algorithm/hex.hpp>

#include "support/checks.hpp"
#include "support/message_end.hpp"

namespace asio_rdma::test {
namespace message_checks {

using detail::OperationKind;
using messages::Hello;
using messages::Kind;

/// Messages of up to 256 bytes go at once.
constexpr Hello small_hello{
    .window = 8, .frame_size = 64, .max_eager_size = 1000, .max_message_size = 16 << 20};

std::vector<std::byte> from_hex(std::string text) {
  std::erase(text, ' ');
  const std::string raw = boost::algorithm::unhex(text);
  const auto bytes = std::as_bytes(std::span(raw));
  return {bytes.begin(), bytes.end()};
}

template <class Call>
std::string complaint_of(Call call) {
  try {
    call();
    return "none";
  } catch (const messages::Violation& violation) {
    return violation.what();
  }
}

/// Our end, facing a peer that the test plays. Grants begin at 2,000 bytes.
struct Played {
  explicit Played(const messages::Policy& policy = {2000, 1 << 20})
      : end(small_hello, small_hello, policy) {}
  ~Played() { CHECK(end.fault == ""); }

  std::string hears_bytes(const std::vector<std::byte>& frame) {
    return complaint_of([&] {
      end.hear(frame);
      end.advance();
    });
  }
  std::string hears(const messages::Label& label, std::vector<std::byte> payload = {}) {
    const messages::Header header{label.kind, label.flags,  window_limit, frame_limit,
                                  0,          label.number, label.length};
    const auto bytes = std::as_bytes(std::span(&header, 1));
    payload.insert(payload.begin(), bytes.begin(), bytes.end());
    return hears_bytes(payload);
  }
  std::string hears(const messages::Label& label, std::size_t payload_size) {
    return hears(label, std::vector<std::byte>(payload_size));
  }
  template <class Body>
  std::string hears_with(const messages::Label& label, const Body& body) {
    const auto bytes = std::as_bytes(std::span(&body, 1));
    return hears(label, std::vector<std::byte>(bytes.begin(), bytes.end()));
  }
  std::string hears_offer(std::uint32_t number, std::uint64_t size) {
    return hears_with({Kind::offer, 0, number}, messages::OfferBody{size});
  }
  std::string hears_grant(std::uint32_t number, std::uint32_t length,
                          std::uint64_t address = 4096) {
    return hears_with({Kind::grant, 0, number, length}, messages::GrantBody{address, 7});
  }

  MessageOperation& sends(std::size_t size) {
    return end.start(end.make(OperationKind::write, Bytes(size, 0xab)));
  }
  MessageOperation& receives(std::size_t size) {
    return end.start(end.make(OperationKind::receive_copy, Bytes(size)));
  }
  /// The next work request's bytes; none if there is none.
  std::vector<std::byte> says() {
    const auto work = end.transmit();
    return work ? work->copied : std::vector<std::byte>();
  }

  MessageEnd end;
  std::uint16_t window_limit = 8;
  std::uint16_t frame_limit = 14;
};

TEST_CASE("a message socket's hello has these bytes") {
  constexpr Hello hello{32, 8192, 0x1ffff, 0x0102030405060708};
  const auto bytes = from_hex("41524d43 02 00 0020 00002000 0001ffff 0102030405060708");
  CHECK(std::ranges::equal(encode(hello), bytes));
  CHECK(messages::decode_hello(bytes) == hello);

  auto padded = bytes;
  padded.resize(196);
  padded[5] = std::byte{0xff};
  CHECK(messages::decode_hello(padded) == hello);
}

TEST_CASE("a hello with the wrong magic, version or range is refused with the reason") {
  const auto complaint = [](const char* hex) {
    return complaint_of([&] { messages::decode_hello(from_hex(hex)); });
  };
  CHECK_CONTAINS(complaint(""), "no MessageSocket's hello");
  CHECK_CONTAINS(complaint("41524d43 02 00 0020 00002000 0001ffff 01020304050607"), "hello");
  CHECK_CONTAINS(complaint("41524d44 02 00 0020 00002000 0001ffff 0102030405060708"), "hello");
  CHECK_CONTAINS(complaint("41524d43 01 00 0020 00002000 0001ffff 0102030405060708"),
                 "version 1, and this end's has version 2");

  const auto of_sizes = [](std::uint16_t window, std::uint32_t frame_size) {
    return complaint_of([&] { messages::decode_hello(encode(Hello{window, frame_size, 0, 0})); });
  };
  CHECK(of_sizes(8, 64) == "none");
  CHECK(of_sizes(4096, 1 << 20) == "none");
  CHECK_CONTAINS(of_sizes(4, 64), "window is 4,");
  CHECK_CONTAINS(of_sizes(10, 64), "window is 10,");
  CHECK_CONTAINS(of_sizes(4100, 64), "window is 4100,");
  CHECK_CONTAINS(of_sizes(8, 63), "frame size is 63,");
  CHECK_CONTAINS(of_sizes(8, (1 << 20) + 1), "frame size is 1048577,");
}

TEST_CASE("a sender's frames have these bytes") {
  Played played;
  played.sends(2);
  CHECK(played.says() == from_hex("01 00 0008 000e 0000 00000000 00000002 abab"));
  played.sends(65);
  CHECK(played.says().size() == 16 + 64);
  CHECK(played.says() == from_hex("02 00 0008 000e 0000 00000000 00000001 ab"));

  played.end.cancel(&played.sends(0x300));
  CHECK(played.says() == from_hex("03 00 0008 000e 0000 00000000 00000000 0000000000000300"));
  CHECK(played.says() == from_hex("09 00 0008 000e 0000 00000000 00000000"));

  played.sends(0x1003);
  CHECK(played.says() == from_hex("03 00 0008 000e 0000 00000001 00000000 0000000000001003"));
  played.hears_bytes(from_hex("06 00 0008 000e 0000 00000001 00000003"));
  CHECK(played.says() == from_hex("04 00 0008 000e 0000 00000001 00000003 ababab"));
  played.hears_bytes(from_hex("05 00 0008 000e 0000 00000001 00001000 1122334455667788 99aabbcc"));
  const auto write = played.end.transmit().value();
  CHECK(write.target.value().address == 0x1122334455667788);
  CHECK(write.target.value().key == 0x99aabbcc);
  CHECK(write.in_place.bytes.size() == 0x1000);
  CHECK(played.says() == from_hex("07 00 0008 000e 0000 00000001 00001000"));

  played.end->shut_down_sending();
  played.end.advance();
  CHECK(played.says() == from_hex("0a 01 0008 000e 0000 00000000 00000000"));
}

TEST_CASE("a receiver's frames have these bytes") {
  Played played({.grant_threshold = 2000, .sends_first_frame = true});
  played.end.advance();
  CHECK(played.says() == from_hex("0b 00 0008 000e 0000 00000000 00000000"));

  played.hears_bytes(from_hex("03 00 0008 000e 0000 00000000 00000000 0000000000000300"));
  CHECK(played.receives(1).error == asio::error::message_size);
  CHECK(played.end->skip());
  played.end.advance();
  CHECK(played.says() == from_hex("08 00 0008 000e 0000 00000000 00000000"));

  played.receives(2);
  played.hears_offer(1, 2);
  CHECK(played.says() == from_hex("06 00 0008 000e 0000 00000001 00000002"));
  played.hears({Kind::piece, 0, 1, 2}, 2);

  const MessageOperation& receive = played.receives(0x2000);
  played.hears_offer(2, 0x1000);
  const auto address = reinterpret_cast<std::uintptr_t>(receive.bytes.data());
  auto grant = from_hex("05 00 0008 000e 0000 00000002 00001000 0000000000000000 00000001");
  for (unsigned index = 0; index < 8; ++index) {
    grant[23 - index] = static_cast<std::byte>(address >> 8 * index);
  }
  CHECK(played.says() == grant);
  CHECK(played.end.pinned() == 0x1000);

  played.end->shut_down_receiving(asio::error::eof);
  played.end.advance();
  CHECK(played.says() == from_hex("0a 02 0008 0012 0000 00000001 00000000"));
}

TEST_CASE("a server that must not send first waits for the client's frame") {
  Played played({.awaits_first_frame = true});
  const MessageOperation& send = played.sends(1);
  CHECK(played.says().empty());
  CHECK(played.hears({Kind::credit}) == "none");
  CHECK(send.is_done);
}

TEST_CASE("a frame without credit, or a message beyond the window, is a violation") {
  Played played;
  SUBCASE("window") {
    for (int count = 0; count < 8; ++count) CHECK(played.hears({Kind::first}) == "none");
    CHECK_CONTAINS(played.hears({Kind::first}), "beyond the window");
  }
  SUBCASE("frames") {
    played.end.cancel(&played.sends(300));
    played.end.send_queue_depth = 2;
    for (int count = 0; count < 14; ++count) CHECK(played.hears({Kind::skip}) == "none");
    CHECK_CONTAINS(played.hears({Kind::skip}), "without credit");
  }
}

TEST_CASE("a limit that moves back or runs more than a window ahead is a violation") {
  Played played;
  played.sends(1);
  played.window_limit = 9;
  CHECK(played.hears({Kind::credit}) == "none");
  SUBCASE("window, back") { played.window_limit = 8; }
  SUBCASE("window, ahead") { played.window_limit = 10; }
  SUBCASE("frames, back") { played.frame_limit = 13; }
  SUBCASE("frames, ahead") { played.frame_limit = 5000; }
  CHECK_CONTAINS(played.hears({Kind::credit}), "moved back, or runs more than a window ahead");
}

TEST_CASE("only a peer's first CREDIT may raise no limit") {
  Played played;
  CHECK(played.hears({Kind::credit}) == "none");
  CHECK_CONTAINS(played.hears({Kind::credit}), "raises no limit");
}

TEST_CASE("a RESIZE says where the new receives begin, and FILLERs use up the old ones") {
  Played played;
  played.end.grow(17, 1000);
  played.end.advance();
  CHECK(played.says() == from_hex("0c 00 0008 001f 0000 00000010 000003e8"));

  played.frame_limit = 31;
  CHECK(played.hears({Kind::resize, 0, 16, 1000}) == "none");
  for (int count = 1; count < 16; ++count) CHECK(played.says().at(0) == std::byte{0x0d});
  CHECK(played.says().empty());
}

TEST_CASE(
    "a RESIZE outside its limit, too small or during another, or a stray FILLER, is a violation") {
  CHECK_CONTAINS(Played().hears({Kind::filler}), "FILLER that was not asked for");
  CHECK_CONTAINS(Played().hears({Kind::resize, 0, 15, 1000}), "outside its limit");
  CHECK_CONTAINS(Played().hears({Kind::resize, 0, 0xffff, 1000}), "outside its limit");
  CHECK_CONTAINS(Played().hears({Kind::resize, 0, 14, 63}), "to 63 bytes");
  Played played;
  played.end.send_queue_depth = 2;
  CHECK(played.hears({Kind::resize, 0, 14, 64}) == "none");
  CHECK_CONTAINS(played.hears({Kind::resize, 0, 14, 64}), "during another");
}

TEST_CASE("a frame of a wrong length or kind is a violation") {
  CHECK_CONTAINS(Played().hears_bytes(std::vector<std::byte>(15)), "only 15 bytes");
  CHECK_CONTAINS(Played().hears({Kind{0}}), "unknown kind 0");
  CHECK_CONTAINS(Played().hears({Kind{14}}), "unknown kind 14");
  CHECK_CONTAINS(Played().hears({Kind::first, 0, 0, 10}), "wrong length 0");
  CHECK_CONTAINS(Played().hears({Kind::first, 0, 0, 10}, 11), "wrong length 11");
  CHECK_CONTAINS(Played().hears({Kind::offer}, 7), "wrong length 7");
  CHECK_CONTAINS(Played().hears({Kind::grant}, 13), "wrong length 13");
  for (const Kind kind : {Kind::pull, Kind::written, Kind::skip, Kind::withdraw, Kind::end,
                          Kind::credit, Kind::resize, Kind::filler}) {
    CHECK_CONTAINS(Played().hears({kind}, 1), "wrong length 1");
  }
}

TEST_CASE("the frames of a small message must follow each other") {
  CHECK_CONTAINS(Played().hears({Kind::more, 0, 0, 1}, 1), "MORE without FIRST");
  Played played;
  CHECK(played.hears({Kind::first, 0, 0, 100}, 64) == "none");
  SUBCASE("FIRST") { CHECK_CONTAINS(played.hears({Kind::first}), "in the middle of another"); }
  SUBCASE("OFFER") { CHECK_CONTAINS(played.hears_offer(0, 300), "in the middle of another"); }
  SUBCASE("but for one that was cancelled") {
    CHECK(played.hears({Kind::first, messages::voids_partial, 0, 3}, 3) == "none");
    CHECK(played.receives(100).count() == 3);
  }
  SUBCASE("too long") { CHECK_CONTAINS(played.hears({Kind::more, 0, 0, 37}, 37), "wrong length"); }
  SUBCASE("mislabelled") { CHECK_CONTAINS(played.hears({Kind::more, 0, 0, 1}, 36), "length 1"); }
}

TEST_CASE("a size above the largest is a violation, and costs no memory") {
  CHECK(Played().hears({Kind::first, 0, 0, 256}, 64) == "none");
  CHECK_CONTAINS(Played().hears({Kind::first, 0, 0, 257}, 64), "257 bytes without an offer");
  CHECK_CONTAINS(Played().hears_offer(0, (16 << 20) + 1), "above max_message_size");

  Played played;
  const auto& receive = played.end.start(played.end.make(OperationKind::receive_message));
  SUBCASE("absurd") { CHECK_CONTAINS(played.hears_offer(0, UINT64_MAX), "above max_message_size"); }
  SUBCASE("above max_allocation") {
    CHECK(played.hears_offer(0, 16 << 20) == "none");
    CHECK(receive.error == asio::error::message_size);
  }
  CHECK(receive.memory.size() == 0);
}

TEST_CASE("offers must be in sequence, at most four, and have no small message behind them") {
  CHECK_CONTAINS(Played().hears_offer(1, 300), "out of sequence");
  CHECK_CONTAINS(Played().hears_offer(0, 0), "no bytes");
  Played played;
  for (std::uint32_t number = 0; number < 4; ++number) {
    CHECK(played.hears_offer(number, 300) == "none");
  }
  SUBCASE("a fifth") { CHECK_CONTAINS(played.hears_offer(4, 300), "fifth offer"); }
  SUBCASE("FIRST") { CHECK_CONTAINS(played.hears({Kind::first}), "behind an open offer"); }
}

TEST_CASE("an answer that is empty, wraps, passes the end or is out of turn is a violation") {
  Played played;
  played.sends(5 << 20);
  played.sends(300);
  SUBCASE("empty") { CHECK_CONTAINS(played.hears_grant(0, 0), "no bytes"); }
  SUBCASE("empty PULL") { CHECK_CONTAINS(played.hears({Kind::pull}), "no bytes"); }
  SUBCASE("wraps") { CHECK_CONTAINS(played.hears_grant(0, 2, UINT64_MAX - 1), "wraps"); }
  SUBCASE("huge") { CHECK_CONTAINS(played.hears_grant(0, (4 << 20) + 1), "more than 4 MiB"); }
  SUBCASE("past the end") {
    CHECK(played.hears_grant(0, 4 << 20) == "none");
    CHECK_CONTAINS(played.hears_grant(0, (1 << 20) + 1), "past the message's end");
  }
  SUBCASE("never offered") { CHECK_CONTAINS(played.hears_grant(2, 1), "offer 2, which was not"); }
  SUBCASE("out of order") { CHECK_CONTAINS(played.hears_grant(1, 1), "out of order"); }
  SUBCASE("SKIP out of order") { CHECK_CONTAINS(played.hears({Kind::skip, 0, 1}), "out of order"); }
  SUBCASE("a future round") { CHECK_CONTAINS(played.hears({Kind::pull, 1, 0, 1}), "round 1"); }
  SUBCASE("SKIP after GRANT") {
    CHECK(played.hears_grant(0, 1) == "none");
    CHECK_CONTAINS(played.hears({Kind::skip}), "had asked for");
  }
  SUBCASE("a fifth") {
    for (int count = 0; count < 4; ++count) CHECK(played.hears({Kind::pull, 0, 0, 999}) == "none");
    CHECK_CONTAINS(played.hears({Kind::pull, 0, 0, 999}), "more than 4 answers");
  }
}

TEST_CASE("WRITTEN or PIECE that was not asked for is a violation") {
  CHECK_CONTAINS(Played().hears({Kind::written, 0, 0, 1}), "WRITTEN that was not asked for");
  CHECK_CONTAINS(Played().hears({Kind::piece, 0, 0, 1}, 1), "PIECE that was not asked for");
  Played played;
  played.receives(4000);
  SUBCASE("after a grant") {
    played.hears_offer(0, 3000);
    SUBCASE("PIECE") { CHECK_CONTAINS(played.hears({Kind::piece, 0, 0, 1}, 1), "not asked"); }
    SUBCASE("number") { CHECK_CONTAINS(played.hears({Kind::written, 0, 1, 3000}), "not asked"); }
    SUBCASE("length") { CHECK_CONTAINS(played.hears({Kind::written, 0, 0, 3001}), "3001 bytes"); }
  }
  SUBCASE("after a pull") {
    played.hears_offer(0, 10);
    SUBCASE("WRITTEN") { CHECK_CONTAINS(played.hears({Kind::written, 0, 0, 10}), "not asked"); }
    SUBCASE("number") { CHECK_CONTAINS(played.hears({Kind::piece, 0, 1, 1}, 1), "not asked"); }
    SUBCASE("too long") { CHECK_CONTAINS(played.hears({Kind::piece, 0, 0, 11}, 11), "length 11"); }
    SUBCASE("empty") { CHECK_CONTAINS(played.hears({Kind::piece}), "length 0"); }
    SUBCASE("mislabelled") { CHECK_CONTAINS(played.hears({Kind::piece, 0, 0, 9}, 2), "length 2"); }
  }
}

TEST_CASE("only an offer that was made, and of which nothing has gone, can be withdrawn") {
  CHECK_CONTAINS(Played().hears({Kind::withdraw}), "offer 0, which was not made");
  Played played;
  played.receives(10);
  played.hears_offer(0, 10);
  played.hears({Kind::piece, 0, 0, 1}, 1);
  CHECK_CONTAINS(played.hears({Kind::withdraw}), "had begun");
}

TEST_CASE("a message after END, or an END that says nothing new, is a violation") {
  CHECK_CONTAINS(Played().hears({Kind::end, 0}), "flags 0");
  CHECK_CONTAINS(Played().hears({Kind::end, 5}), "flags 5");
  Played played;
  CHECK(played.hears({Kind::end, 1}) == "none");
  SUBCASE("FIRST") { CHECK_CONTAINS(played.hears({Kind::first}), "after its END"); }
  SUBCASE("OFFER") { CHECK_CONTAINS(played.hears_offer(0, 300), "after its END"); }
  SUBCASE("END") { CHECK_CONTAINS(played.hears({Kind::end, 1}), "flags 1"); }
}

TEST_CASE("a peer that says WRITTEN without writing gets zeros into the library's memory") {
  Played played;
  const auto& receive = played.end.start(played.end.make(OperationKind::receive_message));
  played.hears_offer(0, 3000);
  CHECK(played.hears({Kind::written, 0, 0, 3000}) == "none");
  CHECK(bytes_of(receive.result.data()) == Bytes(3000));
}

}  // namespace message_checks
}  // namespace asio_rdma::test
