#include "message/wire.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace asio_rdma::detail::messages {
namespace {

constexpr std::array<char, 4> hello_magic{'A', 'R', 'M', 'C'};
constexpr std::uint8_t hello_version = 2;

struct HelloLayout {
  std::array<char, 4> magic;
  std::uint8_t version;
  /// None is defined. A later version may set them toward this one, which ignores them.
  std::uint8_t flags;
  boost::endian::big_uint16_t window;
  boost::endian::big_uint32_t frame_size;
  boost::endian::big_uint32_t max_eager_size;
  boost::endian::big_uint64_t max_message_size;
};

}  // namespace

[[gnu::noinline]] void violate(const char* rule) { throw Violation(rule); }

[[gnu::noinline]] void violate(const char* rule, std::uint64_t figure) {
  std::string text = rule;
  throw Violation(text.replace(text.find("{}"), 2, std::to_string(figure)));
}

std::array<std::byte, Hello::wire_size> encode(const Hello& hello) noexcept {
  return std::bit_cast<std::array<std::byte, Hello::wire_size>>(
      HelloLayout{hello_magic, hello_version, 0, hello.window, hello.frame_size,
                  hello.max_eager_size, hello.max_message_size});
}

void check_hello_magic(std::span<const std::byte> bytes) {
  const auto start = bytes.first(std::min(bytes.size(), hello_magic.size()));
  if (!std::equal(start.begin(), start.end(), std::as_bytes(std::span(hello_magic)).begin())) {
    violate("its first bytes are no MessageSocket's hello");
  }
}

Hello decode_hello(std::span<const std::byte> bytes) {
  HelloLayout layout{};
  if (bytes.size() >= sizeof layout) std::memcpy(&layout, bytes.data(), sizeof layout);
  if (layout.magic != hello_magic) violate("its private data is no MessageSocket's hello");
  if (layout.version != hello_version) {
    violate("its protocol has version {}, and this end's has version 2", layout.version);
  }

  const Hello hello{layout.window, layout.frame_size, layout.max_eager_size,
                    layout.max_message_size};
  if (hello.window < Hello::min_window || hello.window > Hello::max_window ||
      hello.window % 4 != 0) {
    violate("its window is {}, not a multiple of 4 from 8 to 4096", hello.window);
  }
  if (hello.frame_size < Hello::min_frame_size || hello.frame_size > Hello::max_frame_size) {
    violate("its frame size is {}, not from 64 to 1048576", hello.frame_size);
  }
  return hello;
}

Terms::Terms(const Hello& sender, const Hello& receiver) noexcept
    : frame_size(std::min(sender.frame_size, receiver.frame_size)),
      max_eager_size(static_cast<std::uint32_t>(
          std::min<std::uint64_t>({receiver.max_eager_size, receiver.window / 2U * frame_size,
                                   receiver.max_message_size}))),
      max_message_size(receiver.max_message_size) {}

}  // namespace asio_rdma::detail::messages
