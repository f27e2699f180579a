// A libFuzzer target: the input is what a CallSocket's peer sends, and what our own program does.

#include "fuzz/script.hpp"
#include "support/call_end.hpp"

// No `Call` of this program belongs to a socket, so none is dropped through one.
void asio_rdma::Call::drop() noexcept { std::abort(); }

namespace asio_rdma::test {
namespace {

namespace calls = detail::calls;

constexpr std::size_t most_calls = 3;

class CallFuzzer {
 public:
  explicit CallFuzzer(Script script) : script_(script) {}

  void play() {
    try {
      const calls::Hello hello = calls::hello_for({2, 8, 64}, 2);
      end_.take(number() % 8 != 0 ? CallEnd::text_of(asio::buffer(&hello, sizeof hello))
                                  : text(24));
      while (!script_.has_ended() && act()) collect();
    } catch (const calls::Violation&) {
      // The right answer to most inputs.
    }
    end_.protocol.end(asio::error::eof, asio::error::eof);
    collect();
    insist(end_.pending.empty());
  }

 private:
  std::uint8_t number() { return script_.number<std::uint8_t>(); }
  CallEnd::Text text(std::size_t most) {
    const std::span<const std::byte> bytes = script_.take(most);
    return CallEnd::text_of({bytes.data(), bytes.size()});
  }

  bool act() {
    const std::uint8_t choice = number();
    const std::uint8_t size = number();
    switch (choice % 10) {
      case 0:
        end_.take(text(size % 70));
        break;
      case 1:
        end_.take(likely_frame(size));
        break;
      case 2:
        end_.take(CallEnd::Text(size % 2 == 0 ? 64 : size / 4));
        break;
      case 3:
        send(size % 2 == 0);
        break;
      case 4:
        end_.call(CallEnd::Text(choice / 28), CallEnd::Text(size), number(),
                  std::chrono::milliseconds(number()));
        break;
      case 5:
        size == 0 ? end_.protocol.drain() : end_.next_call();
        break;
      case 6:
        if (!end_.held.empty()) serve(size);
        break;
      case 7:
        if (!end_.pending.empty()) end_.cancel(size, true);
        break;
      case 8:
        end_.begin_receive();
        break;
      default:
        return end_.pass(std::chrono::milliseconds(size));
    }
    return true;
  }

  CallEnd::Text likely_frame(std::uint8_t size) {
    const std::uint8_t choices = number();
    const calls::Header header{static_cast<calls::Kind>(choices % 8),
                               static_cast<std::uint8_t>(choices / 8 % 2),
                               static_cast<std::uint16_t>(choices / 16 % 4),
                               0,
                               size,
                               UINT32_MAX};
    CallEnd::Text frame = CallEnd::text_of(asio::buffer(&header, sizeof header));
    if (header.kind <= calls::Kind::reply && size <= 40) frame.resize(sizeof header + size);
    return frame;
  }

  void send(bool recalls) {
    if (end_.protocol.has_send_due()) {
      end_.begin_send();
      is_sending_ = true;
    } else if (std::exchange(is_sending_, false)) {
      if (!recalls || !end_.protocol.on_send_recalled()) end_.protocol.on_sent();
    }
  }

  void serve(std::uint8_t choice) {
    const auto request = CallEnd::nth(end_.held, choice / 2U);
    if (choice % 2 == 0) return end_.receive_body(**request, number());
    if (choice % 8 != 1) end_.reply(**request, CallEnd::Text(number()));
    end_.drop(request);
  }

  void collect() {
    end_.collect([](CallEnd::Pending& done) {
      // Copying is how AddressSanitizer gets to see a buffer that is out of bounds.
      CallEnd::text_of(done.call.result.head());
      CallEnd::text_of(done.call.result.body());
    });
    insist(end_.held.size() <= most_calls);
  }

  Script script_;
  CallEnd end_{{.max_calls = most_calls, .max_head_size = 8, .max_allocation = 200}, 64, 1};
  bool is_sending_ = false;
};

}  // namespace
}  // namespace asio_rdma::test

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  asio_rdma::test::CallFuzzer(asio_rdma::test::Script(std::as_bytes(std::span(data, size)))).play();
  return 0;
}
