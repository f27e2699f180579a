#include "message/message_memory.hpp"

#include "memory/ordering.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

// Where two registrations cost less than two copies. A real adapter's driver makes registering
// slow.
constexpr std::size_t emulated_grant_threshold = std::size_t{128} << 10;
constexpr std::size_t hardware_grant_threshold = std::size_t{1} << 20;

constexpr std::size_t least_pinned_size = std::size_t{12} << 10;

/// Receives start on a cache line.
constexpr std::size_t line_size = 64;
constexpr std::size_t receive_size_for(std::size_t payload) noexcept {
  return (sizeof(messages::Header) + payload + line_size - 1) / line_size * line_size;
}
constexpr std::size_t small_receive_size = receive_size_for(messages::small_receives.frame_size);

}  // namespace

messages::Hello MessageMemory::hello_for(const MessageOptions& options) noexcept {
  using messages::Hello;
  const auto window = std::clamp<std::size_t>(options.window, Hello::min_window, Hello::max_window);
  Hello hello{.window = static_cast<std::uint16_t>((window + 3) / 4 * 4),
              .frame_size = static_cast<std::uint32_t>(std::clamp<std::size_t>(
                  options.frame_size, Hello::min_frame_size, Hello::max_frame_size)),
              .max_message_size = options.max_message_size};
  hello.max_eager_size = hello.window / 2U * hello.frame_size;
  return hello;
}

std::size_t MessageMemory::size() noexcept { return verbs::pinned_size(least_pinned_size); }

MessageMemory::MessageMemory(const std::shared_ptr<Domain>& domain, const MessageOptions& options)
    : hello_(hello_for(options)),
      grant_threshold_(options.grant_threshold.value_or(domain->device()->behaviour().is_emulated
                                                            ? emulated_grant_threshold
                                                            : hardware_grant_threshold)),
      region_(domain, size(), IBV_ACCESS_LOCAL_WRITE | bulk_ordering()) {
  if (grant_threshold_ <= hello_.max_eager_size) {
    hello_.max_eager_size =
        static_cast<std::uint32_t>(std::max<std::size_t>(grant_threshold_, 1) - 1);
  }
}

ReceiveBuffers MessageMemory::first_receives() const noexcept {
  return {region_.data(), local_key(), messages::small_receives.count, small_receive_size};
}

std::span<std::byte> MessageMemory::ring() const noexcept {
  return std::span(region_.data(), region_.memory().size())
      .subspan(messages::small_receives.count * small_receive_size);
}

std::size_t MessageMemory::large_receives_size() const noexcept {
  return (hello_.window + messages::extra_receives) * receive_size_for(hello_.frame_size);
}

std::size_t MessageMemory::large_ring_size() const noexcept {
  return hello_.window / 2U * (sizeof(messages::Header) + hello_.frame_size);
}

ReceiveBuffers MessageMemory::large_receives_in(const Region& region) const noexcept {
  const std::size_t room = region.memory().size();
  const std::size_t most = hello_.window + messages::extra_receives;
  const std::size_t size =
      std::min(std::max(room / most / line_size * line_size, small_receive_size),
               receive_size_for(hello_.frame_size));
  return {.data = region.data(),
          .local_key = region.local_key(),
          .count = static_cast<std::uint32_t>(std::min(most, room / size)),
          .size = size,
          .first_index = messages::small_receives.count};
}

messages::Hello message_hello_in(const PrivateData& data) {
  try {
    return messages::decode_hello(std::as_bytes(std::span(data.view())));
  } catch (const messages::Violation& violation) {
    throw verbs::Failure(
        error::not_a_message_socket,
        std::string("a MessageSocket refused the peer, since ") + violation.what());
  }
}

}  // namespace asio_rdma::detail
