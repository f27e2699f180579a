#pragma once

// Two message machines, joined.

#include "support/checks.hpp"
#include "support/message_end.hpp"

namespace asio_rdma::test::message_pair {

using detail::OperationKind;
using messages::Hello;
using messages::Policy;
using messages::Use;

inline constexpr std::size_t mebibyte = 1 << 20;
/// Messages of up to 256 bytes go at once, and grants begin at 2,000.
inline constexpr Hello usual_hello{8, 64, 1000, 64 * mebibyte};
inline constexpr Policy usual_policy{2000, mebibyte};

struct Joined {
  explicit Joined(const Hello& hello = usual_hello, const Policy& policy = usual_policy)
      : Joined(hello, hello, policy, policy) {}
  Joined(const Hello& first, const Hello& second, const Policy& one, const Policy& other)
      : sender(first, second, one), receiver(second, first, other) {}
  ~Joined() {
    CHECK(sender.fault == "");
    CHECK(receiver.fault == "");
  }

  static bool step(MessageEnd& from, MessageEnd& to) {
    const bool moved = from.transmit_to(to);
    to.advance();
    return from.retire() || from.finish_pin() || moved;
  }
  static void drain(MessageEnd& from, MessageEnd& to) {
    while (from.transmit_to(to)) to.advance();
  }
  void settle() {
    sender.advance();
    receiver.advance();
    for (bool moved = true; moved;) {
      moved = step(sender, receiver);
      moved |= step(receiver, sender);
    }
  }

  MessageOperation& send(std::size_t size, const std::vector<std::size_t>& cuts = {}) {
    return sender.start(sender.make(OperationKind::write, pattern(size, size), cuts));
  }
  MessageOperation& receive(std::size_t size, const std::vector<std::size_t>& cuts = {}) {
    return receiver.start(receiver.make(OperationKind::receive_copy, Bytes(size), cuts));
  }
  MessageOperation& start(OperationKind kind) { return receiver.start(receiver.make(kind)); }

  MessageEnd sender;
  MessageEnd receiver;
};

inline Bytes message_in(const MessageOperation& receive) {
  return bytes_of(receive.kind == OperationKind::receive_message
                      ? asio::const_buffer(receive.result.data())
                      : asio::buffer(receive.bytes, receive.count()));
}
/// Whether `receive` has the message that `Joined::send` makes for that size.
inline bool has_message(const MessageOperation& receive, std::size_t size) {
  return receive.is_done && !receive.error && message_in(receive) == pattern(size, size);
}

}  // namespace asio_rdma::test::message_pair
