#include "message/message_memory.hpp"

#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

// Where two registrations cost less than two copies. A real adapter's driver makes registering
// slow.
constexpr std::size_t emulated_grant_threshold = std::size_t{128} << 10;
constexpr std::size_t hardware_grant_threshold = std::size_t{1} << 20;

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

std::size_t MessageMemory::size_for(const MessageOptions& options) noexcept {
  const messages::Hello hello = hello_for(options);
  return cell_count * cell_size + hello.window / 2U * (sizeof(messages::Header) + hello.frame_size);
}

MessageMemory::MessageMemory(const std::shared_ptr<Domain>& domain, const MessageOptions& options)
    : hello_(hello_for(options)),
      grant_threshold_(options.grant_threshold.value_or(domain->device()->behaviour().is_emulated
                                                            ? emulated_grant_threshold
                                                            : hardware_grant_threshold)),
      region_(domain, size_for(options), IBV_ACCESS_LOCAL_WRITE) {
  if (grant_threshold_ <= hello_.max_eager_size) {
    hello_.max_eager_size =
        static_cast<std::uint32_t>(std::max<std::size_t>(grant_threshold_, 1) - 1);
  }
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
