// A libFuzzer target: the input is a peer's hello, and then what it and our own program do.

#include "fuzz/script.hpp"
#include "support/protocol_end.hpp"

namespace asio_rdma::test {
namespace {

/// Copying is how AddressSanitizer gets to see a span that is out of bounds.
std::size_t touch(std::span<const std::byte> bytes) {
  return std::vector<std::byte>(bytes.begin(), bytes.end()).size();
}

void send_all(ProtocolEnd& end) {
  while (const auto step = end->take_step()) {
    insist(end->steps_in_flight() <= rsocket::Protocol::max_steps_in_flight);
    insist(touch(step->bytes) <= UINT64_MAX - step->address);
    insist((step->notice.kind == rsocket::Notice::data) == !step->bytes.empty());
  }
}

void act(Script& script, ProtocolEnd& end) {
  const auto choice = script.number<std::uint8_t>();
  const auto size = script.number<std::uint8_t>();
  switch (choice % 11) {
    case 0:
      return end.notify(script.number<std::uint32_t>(), size);
    case 1:
      return end.notify(std::uint32_t{choice} >> 5 << 29 | size, size);
    case 2:
      end.place(ProtocolEnd::table_address + size % 64, script.take(16));
      return;
    case 3:
      if (end->accepts_bytes()) end.write(std::vector<std::byte>(size));
      return;
    case 4:
      return end->consume(std::min<std::size_t>(size, touch(end->readable())));
    case 5:
      return send_all(end);
    case 6:
      if (end->steps_in_flight() != 0) end->on_step_complete();
      return;
    case 7:
      return size % 2 == 0 ? end.grow(100U + size) : end.shrink();
    case 8:
      if (size % 2 == 0) end->inbound().set_capacity(std::size_t{size} * 8);
      end.tend_buffers();
      return;
    case 9:
      return end.notify(
          rsocket::Notice{rsocket::Notice::control, (size % 2U + 1) << 8 | size / 2U}.bits(), 0);
    default:
      return size % 2 == 0 ? end->shut_down_sending() : end->disconnect();
  }
}

void play(Script script) {
  const auto choices = script.number<std::uint8_t>();
  const bool iwarp = (choices & 1) != 0;
  ProtocolEnd end(100, 8, 300);
  end.hello.is_ours = (choices & 8) != 0;
  const rsocket::Hello peer =
      (choices & 2) != 0 ? end.hello : rsocket::decode_hello(script.take(40), iwarp);
  insist(rsocket::decode_hello(encode(peer), iwarp) == peer);
  end.meet(peer, static_cast<rsocket::Protocol::Role>((choices & 4) != 0), iwarp);
  while (!script.has_ended()) act(script, end);
}

}  // namespace
}  // namespace asio_rdma::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    asio_rdma::test::play(asio_rdma::test::Script(std::as_bytes(std::span(data, size))));
  } catch (const asio_rdma::detail::rsocket::Violation&) {
    return 0;  // The right answer to most inputs.
  }
  return 0;
}
