// Two protocol machines, joined by a model of the adapters.

#include <deque>
#include <random>

#include "support/checks.hpp"
#include "support/protocol_end.hpp"

namespace asio_rdma::test {
namespace {

using Dice = std::mt19937;

std::size_t up_to(Dice& dice, std::size_t most) { return 1 + dice() % most; }

/// One end with its program and its adapter. Each action is delayed until the dice choose it.
struct Party {
  Party(std::uint32_t half_ring, std::uint16_t window, std::size_t send_buffer, Bytes bytes)
      : end(half_ring, window, send_buffer), outgoing(std::move(bytes)) {}

  bool write(std::size_t most) {
    if (!end->accepts_bytes()) return false;
    if (written == outgoing.size()) return end->shut_down_sending(), true;
    const auto rest = std::as_bytes(std::span(outgoing)).subspan(written);
    const std::size_t size = end.write(rest.first(std::min(most, rest.size())));
    written += size;
    return size != 0;
  }

  bool read(std::size_t most) {
    const auto bytes = end->readable().first(std::min(most, end->readable().size()));
    for (const std::byte byte : bytes) incoming.push_back(std::to_integer<std::uint8_t>(byte));
    end->consume(bytes.size());
    return !bytes.empty();
  }

  bool close() {
    if (closed || end->accepts_bytes() || !end->has_all_bytes() || !end->readable().empty()) {
      return false;
    }
    end->disconnect();
    return closed = true;
  }

  bool post() {
    const std::optional<rsocket::Step> step = end->take_step();
    if (step) posted.push_back(*step);
    return step.has_value();
  }

  /// The bytes are fetched only now, so a buffer that is reused too early shows.
  bool transmit(Party& peer) {
    if (posted.empty()) return false;
    const rsocket::Step step = posted.front();
    posted.pop_front();
    const auto bytes = step.announcement ? std::span(*step.announcement) : step.bytes;
    if (!peer.end.place(step.address, bytes)) FAIL("a write went astray");
    peer.arrived.emplace_back(step.notice.bits(), bytes.size());
    if (peer.arrived.size() > peer.end.hello.credits + rsocket::Protocol::spare_receives) {
      FAIL("the receives were overrun");
    }
    if (!step.bytes.empty()) ++data_notices;
    ++unreported;
    return true;
  }

  bool report_completion() {
    if (unreported == 0) return false;
    --unreported;
    end->on_step_complete();
    return true;
  }

  bool take_notice() {
    if (arrived.empty()) return false;
    end.notify(arrived.front().first, arrived.front().second);
    arrived.pop_front();
    return true;
  }

  bool resize(std::size_t size) {
    if (resizes == 0) return false;
    --resizes;
    end.has_large_ring() ? end.shrink() : end.grow(end.hello.first_piece.size + size);
    if (size % 4 == 0) end->inbound().set_capacity(size * size);
    end.tend_buffers();
    return true;
  }

  static constexpr std::size_t actions = 9;
  bool act(std::size_t action, std::size_t size, Party& peer) {
    if (action == 0) return write(size);
    if (action == 1) return read(size);
    if (action == 2) return close();
    if (action == 3) return post();
    if (action == 4) return transmit(peer);
    if (action == 7) return end.tend_buffers();
    if (action == 8) return resize(size);
    return action == 5 ? report_completion() : take_notice();
  }

  ProtocolEnd end;
  Bytes outgoing;
  Bytes incoming;
  std::size_t written = 0;
  std::size_t resizes = 0;
  bool closed = false;
  std::deque<rsocket::Step> posted;
  std::deque<std::pair<std::uint32_t, std::size_t>> arrived;
  std::size_t unreported = 0;
  std::size_t data_notices = 0;
};

/// Runs until neither end can do anything. Each action gets a speed of its own, some very low.
void converse(Dice& dice, Party& client, Party& server, bool iwarp, std::size_t largest_call) {
  client.end.meet(server.end.hello, rsocket::Protocol::Role::client, iwarp);
  server.end.meet(client.end.hello, rsocket::Protocol::Role::server, iwarp);
  std::array<std::size_t, 2 * Party::actions> delays{};
  for (std::size_t& delay : delays) delay = dice() % 4 == 0 ? up_to(dice, 300) : up_to(dice, 3);

  const auto round = [&](bool with_delays) {
    bool moved = false;
    for (std::size_t index = 0; index < delays.size(); ++index) {
      if (with_delays && dice() % delays[index] != 0) continue;
      Party& party = index % 2 == 0 ? client : server;
      moved |= party.act(index / 2, up_to(dice, largest_call), index % 2 == 0 ? server : client);
    }
    return moved;
  };
  while (round(true) || round(false)) {
  }
  CHECK((client.incoming == server.outgoing));
  CHECK((server.incoming == client.outgoing));
  CHECK(client.end->has_said_goodbye());
  CHECK(server.end->has_said_goodbye());
  for (Party* party : {&client, &server}) {
    party->end.shrink();
    party->end.tend_buffers();
    CHECK_FALSE(party->end.has_large_ring());
  }
}

}  // namespace

TEST_CASE("two protocol machines carry the same bytes while their rings come and go") {
  for (unsigned seed = 0; seed < 600; ++seed) {
    CAPTURE(seed);
    Dice dice(seed);
    const auto make_party = [&] {
      const std::size_t scale = dice() % 2 == 0 ? 8 : 40'000;
      const auto half_ring = static_cast<std::uint32_t>(up_to(dice, scale));
      const auto window = static_cast<std::uint16_t>(1 + up_to(dice, dice() % 2 == 0 ? 8 : 400));
      const std::size_t send_buffer = up_to(dice, dice() % 4 == 0 ? 8 : 100'000);
      const std::size_t size = dice() % 8 == 0 ? 0 : up_to(dice, seed % 30 == 0 ? 100'000 : 2000);
      return Party(half_ring, window, send_buffer, pattern(size, dice()));
    };
    Party client = make_party();
    Party server = make_party();
    client.end.hello.is_ours = server.end.hello.is_ours = dice() % 3 != 0;
    client.resizes = dice() % 50;
    server.resizes = dice() % 50;
    converse(dice, client, server, seed % 2 == 0, seed % 3 == 0 ? 50'000 : 20);
  }
}

TEST_CASE("the credit counter wraps, with the smallest window and with the largest") {
  for (const std::uint16_t window : {std::uint16_t{2}, std::uint16_t{65534}}) {
    Dice dice(window);
    Party client(100'000, window, 1, pattern(70'000));
    Party server(100'000, window, 1, {});
    converse(dice, client, server, false, 1);
    CHECK(client.data_notices == 70'000);
  }
}

}  // namespace asio_rdma::test
