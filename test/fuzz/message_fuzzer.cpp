// A libFuzzer target: the input is a peer's hello, and then its frames and what our program does.

#include "fuzz/script.hpp"
#include "support/message_end.hpp"

namespace asio_rdma::test {
namespace {

using detail::OperationKind;

constexpr messages::Hello own_hello{
    .window = 8, .frame_size = 64, .max_eager_size = 200, .max_message_size = 1 << 16};

class Run {
 public:
  Run(Script& script, const messages::Hello& peer, std::uint8_t choices)
      : script_(script),
        end_(own_hello, peer,
             {(choices & 2) != 0 ? SIZE_MAX : 100, 1000, (choices & 4) != 0, (choices & 8) != 0}),
        window_limit_(peer.window) {
    end_.pins_at_once = (choices & 16) != 0;
    end_.locked_memory_limit = (choices & 32) != 0 ? 300 : SIZE_MAX;
    end_.send_queue_depth = (choices & 64) != 0 ? 2 : 64;
  }

  void play() {
    try {
      while (!script_.has_ended()) {
        act();
        end_.advance();
        insist(end_.fault.empty());
      }
    } catch (const messages::Violation& violation) {
      insist(*violation.what() != '\0');
    }
    end_.lose_connection(asio::error::connection_reset);
    insist(end_.fault.empty() && end_.is_idle() && end_.pinned() == 0);
  }

 private:
  std::uint8_t byte() { return script_.number<std::uint8_t>(); }

  /// A frame with plausible limits and small numbers, which gets further than random bytes do.
  void hear_frame(std::uint8_t size) {
    const auto choice = byte();
    window_limit_ = static_cast<std::uint16_t>(window_limit_ + (choice >> 4 & 1));
    frame_limit_ = static_cast<std::uint16_t>(frame_limit_ + (choice >> 5 & 1));
    const auto kind = static_cast<messages::Kind>(choice % 16);
    const messages::Header header{
        kind, static_cast<std::uint8_t>(choice >> 6), window_limit_, frame_limit_, 0, byte(), size};
    const auto bytes = std::as_bytes(std::span(&header, 1));
    std::vector<std::byte> frame(bytes.begin(), bytes.end());
    if (kind == messages::Kind::offer) {
      frame.resize(frame.size() + 6);
      frame.insert(frame.end(), {std::byte{byte()}, std::byte{size}});
    } else if (kind == messages::Kind::grant) {
      frame.resize(frame.size() + sizeof(messages::GrantBody), std::byte{byte()});
    } else if (kind == messages::Kind::first || kind == messages::Kind::more ||
               kind == messages::Kind::piece) {
      frame.resize(frame.size() + std::min<std::size_t>(size, own_hello.frame_size));
    }
    end_.hear(frame);
  }

  void start(OperationKind kind, std::size_t size) {
    operations_.push_back(&end_.start(end_.make(kind, std::vector<std::uint8_t>(size), {byte()})));
  }

  void act() {
    const auto choice = byte();
    const auto size = byte();
    MessageOperation* const chosen =
        operations_.empty() ? nullptr : operations_[size % operations_.size()];
    switch (choice % 16) {
      case 0:
        return end_.hear(script_.take(size % 81U));
      case 1:
        return start(OperationKind::write, size * (1U + choice / 16U));
      case 2:
        return start(OperationKind::receive_copy, size * (1U + choice / 16U));
      case 3:
        return start(size % 2 == 0 ? OperationKind::receive_message : OperationKind::next_size, 0);
      case 4:
        if (chosen == nullptr || !chosen->is_done) return end_.cancel(size == 0 ? nullptr : chosen);
        chosen->result = Message();
        return;
      case 5:
        end_->skip();
        return;
      case 6:
        while (end_.transmit()) continue;
        while (size % 2 == 0 && end_.retire()) continue;
        return;
      case 7:
        end_.finish_pin();
        return;
      case 8:
        if (size % 3 == 0) return end_->shut_down_sending();
        if (size % 3 == 1) return end_->shut_down_receiving(asio::error::eof);
        return end_->abandon_sends(asio::error::operation_aborted);
      case 9:
        end_->limit_copies(64U + size);
        return size % 2 == 0 ? end_.grow(16U + size % 4U / 2U, 432U + size) : end_.shrink();
      default:
        return hear_frame(size);
    }
  }

  Script& script_;
  MessageEnd end_;
  std::vector<MessageOperation*> operations_;
  std::uint16_t window_limit_;
  std::uint16_t frame_limit_ = messages::small_receives.count - messages::receives_for_ends;
};

void play(Script script) {
  const auto choices = script.number<std::uint8_t>();
  const messages::Hello peer =
      (choices & 1) != 0 ? own_hello : messages::decode_hello(script.take(24));
  insist(messages::decode_hello(encode(peer)) == peer);
  Run(script, peer, choices).play();
}

}  // namespace
}  // namespace asio_rdma::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  try {
    asio_rdma::test::play(asio_rdma::test::Script(std::as_bytes(std::span(data, size))));
  } catch (const asio_rdma::detail::messages::Violation&) {
    return 0;  // The right answer to most hellos.
  }
  return 0;
}
