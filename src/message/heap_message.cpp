#include "message/heap_message.hpp"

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

}  // namespace

[[gnu::noinline]] bool allocate_message(MessageReceive& receive, std::size_t size) noexcept {
  try {
    receive.result = size < smallest_mapped_message
                         ? HeapMessage<std::vector<std::byte>>::make(size)
                         : HeapMessage<Pages>::make(size);
  } catch (const std::exception&) {
    return false;
  }
  receive.memory = receive.result.data();
  receive.set_segments({&receive.memory, size != 0 ? 1U : 0U});
  receive.size = size;
  return true;
}

}  // namespace asio_rdma::detail::messages
