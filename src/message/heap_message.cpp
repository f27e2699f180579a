#include "message/heap_message.hpp"

#include <atomic>
#include <bit>
#include <vector>

#include "internals.hpp"
#include "memory/pages.hpp"

namespace asio_rdma::detail::messages {
namespace {

/// From here on the kernel zeroes each page as it is first used, which keeps that off the loop.
constexpr std::size_t smallest_mapped_message = (std::size_t{1} << 20) + 1;

template <class Memory>
class HeapMessage final : public MessageOwner {
 public:
  static Message make(std::size_t size) {
    auto owner = std::make_shared<HeapMessage>(size);
    Message message;
    Internals::data(message) = {owner->memory_.data(), size};
    Internals::owner(message) = std::move(owner);
    return message;
  }

  explicit HeapMessage(std::size_t size) : memory_(size) {}
  void take_back(std::uint32_t) noexcept override {}

 private:
  Memory memory_;
};

constexpr std::size_t smallest_block = 256;
constexpr std::size_t largest_kept_block = std::size_t{8} << 10;

}  // namespace

struct MessageBlocks::Block final : MessageOwner {
  explicit Block(std::size_t size) : capacity(size), bytes(new std::byte[size]) {}
  void take_back(std::uint32_t) noexcept override {
    is_lent.store(false, std::memory_order_release);
  }

  std::size_t capacity;
  std::unique_ptr<std::byte[]> bytes;  // NOLINT(modernize-avoid-c-arrays): a vector would zero it.
  std::atomic<bool> is_lent{true};
};

// A message that the program keeps for long holds at most four times its size.
Message MessageBlocks::make(std::size_t size) {
  const auto fits = [size](const std::shared_ptr<Block>& block) {
    return block && size <= block->capacity &&
           block->capacity <= std::max(4 * size, smallest_block) &&
           !block->is_lent.load(std::memory_order_acquire);
  };
  std::shared_ptr<Block> block;
  if (const auto* const kept = std::ranges::find_if(blocks_, fits); kept != blocks_.end()) {
    block = *kept;
    block->is_lent.store(true, std::memory_order_relaxed);
  } else if (size > largest_kept_block) {
    block = std::make_shared<Block>(size);
  } else {
    block = std::make_shared<Block>(std::bit_ceil(std::max(size, smallest_block)));
    blocks_[next_replaced_++ % blocks_.size()] = block;
  }
  Message message;
  Internals::data(message) = {block->bytes.get(), size};
  Internals::owner(message) = std::move(block);
  return message;
}

[[gnu::noinline]] bool allocate_message(MessageReceive& receive, std::size_t size,
                                        MessageBlocks* blocks) noexcept {
  try {
    receive.result = size >= smallest_mapped_message ? HeapMessage<Pages>::make(size)
                     : blocks != nullptr             ? blocks->make(size)
                                         : HeapMessage<std::vector<std::byte>>::make(size);
  } catch (const std::exception&) {
    return false;
  }
  receive.memory = receive.result.data();
  receive.set_segments({&receive.memory, size != 0 ? 1U : 0U});
  receive.size = size;
  return true;
}

}  // namespace asio_rdma::detail::messages
