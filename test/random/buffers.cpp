#include "random/buffers.hpp"

#include <cstring>

#include "random/expect.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::uint8_t guard_byte = 0xa5;

// The C library's loops, since a guest emulates each instruction of an unoptimised one.
void fill_with_guard(asio::mutable_buffer bytes) {
  if (bytes.size() != 0) std::memset(bytes.data(), guard_byte, bytes.size());
}

bool is_all_guard(ByteView bytes) {
  return bytes[0] == guard_byte && same_bytes(bytes.first(bytes.size() - 1), bytes.subspan(1));
}

}  // namespace

ByteView random_payload(Dice& dice, std::size_t size) {
  // The period is prime, so bytes that are misplaced by a power of two differ.
  static const Bytes noise = [] {
    const Bytes period = pattern(262'147);
    Bytes bytes;
    bytes.reserve(largest_payload + 2 * period.size());
    while (bytes.size() < largest_payload + period.size()) {
      bytes.insert(bytes.end(), period.begin(), period.end());
    }
    return bytes;
  }();
  return ByteView(noise).subspan(dice.below(noise.size() - size), size);
}

bool same_bytes(ByteView left, ByteView right) {
  return left.size() == right.size() &&
         (left.empty() || std::memcmp(left.data(), right.data(), left.size()) == 0);
}

Buffers::Buffers(Dice& dice, const ProtectionDomain& domain, std::size_t size) {
  lay_out(dice, size);
  register_some(dice, domain, dice.one_in(2) ? Access::local : Access::remote_write);
}

Buffers::Buffers(Dice& dice, const ProtectionDomain& domain, ByteView payload) : is_source_(true) {
  lay_out(dice, payload.size());
  asio::buffer_copy(pieces_, asio::buffer(payload.data(), payload.size()));
  register_some(dice, domain, dice.one_in(2) ? Access::local : Access::local_read);
}

Buffers::~Buffers() {
  if (is_source_) withdraw();
}

void Buffers::lay_out(Dice& dice, std::size_t size) {
  const std::size_t count = dice.one_in(2) ? 1 : dice.size(dice.one_in(4) ? 100 : 6);
  std::vector<std::size_t> sizes;
  std::size_t left = size;
  while (sizes.size() + 1 < count) {
    sizes.push_back(dice.size(dice.one_in(4) ? left : left / (count - sizes.size())));
    left -= sizes.back();
  }
  if (count != 0 || left != 0) sizes.push_back(left);

  constexpr std::size_t widest_gap = 9;
  block_.resize(size + (sizes.size() + 1) * widest_gap);
  fill_with_guard(asio::buffer(block_));
  const bool backwards = dice.one_in(3);
  std::size_t used = 0;
  for (const std::size_t each : sizes) {
    used += dice.pick({0, 1, widest_gap});
    pieces_.emplace_back(block_.data() + (backwards ? block_.size() - used - each : used), each);
    used += each;
  }
}

void Buffers::register_some(Dice& dice, const ProtectionDomain& domain, Access access) {
  if (!domain || dice.one_in(2)) return;
  asio::mutable_buffer part = asio::buffer(block_);
  if (dice.one_in(2)) {
    if (dice.one_in(2)) part += dice.below(part.size());
    part = asio::buffer(part, dice.between(1, part.size()));
  }
  try {
    region_ = MemoryRegion(domain, part, access);
  } catch (const system_error& refusal) {
    expect_error(refusal.code(), error::locked_memory_limit);
  }
}

std::string Buffers::describe() const {
  return std::to_string(asio::buffer_size(pieces_)) + " bytes in " +
         std::to_string(pieces_.size()) + " pieces, " + std::to_string(region_.buffer().size()) +
         " of the block's " + std::to_string(block_.size()) + " registered";
}

Bytes Buffers::take(std::size_t size, bool may_be_zeroed) {
  expect(block_when_withdrawn_.empty() || same_bytes(block_, block_when_withdrawn_),
         "no buffer changes after close() has returned");
  Bytes bytes(size);
  expect(asio::buffer_copy(asio::buffer(bytes), pieces_) == size, "a result fits its buffers");
  for (const asio::mutable_buffer piece : pieces_) {
    fill_with_guard(asio::buffer(piece, size));
    size -= std::min(size, piece.size());
    if (!may_be_zeroed) continue;
    for (std::uint8_t& byte : std::span(static_cast<std::uint8_t*>(piece.data()), piece.size())) {
      if (byte == 0) fill_with_guard(asio::buffer(&byte, 1));
    }
  }
  expect(is_all_guard(block_), "no byte outside the result changes");
  return bytes;
}

void Buffers::withdraw() {
  if (is_source_) {
    fill_with_guard(asio::buffer(block_));
  } else {
    block_when_withdrawn_ = block_;
  }
}

}  // namespace asio_rdma::test
