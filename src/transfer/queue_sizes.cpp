#include "transfer/queue_sizes.hpp"

#include <algorithm>
#include <bit>

#include "transfer/send_queue.hpp"
#include "transfer/work_request_builder.hpp"

namespace asio_rdma::detail {
namespace {

// No device inlines more. Asking for it would only cost attempts.
constexpr std::size_t largest_inline_size = 1024;
// The handshake's field has 8 bits, and 255 has a meaning of its own.
constexpr std::size_t largest_read_depth = 128;
constexpr std::size_t largest_message = (std::size_t{1} << 31) - 1;

}  // namespace

ConnectionLimits grant(const ConnectionOptions& options, const DeviceLimits& device) noexcept {
  const std::size_t deepest = std::min<std::size_t>(device.max_queue_depth, SendQueue::max_depth);
  // One more send slot is kept for probes.
  std::size_t sends = std::min(options.send_depth, deepest - 1);
  std::size_t receives = std::min(options.receive_depth, deepest);

  // Both queues share one completion queue. Sends give way first, since they can wait.
  const std::size_t completions = device.max_completions - 1;
  sends = std::min(sends, std::max(completions / 2, completions - std::min(receives, completions)));
  receives = std::min(receives, completions - sends);

  return {
      .send_depth = sends,
      .receive_depth = receives,
      .receive_buffer_size = std::min(options.receive_buffer_size, largest_message),
      // Some devices round up to a power of two, and would then send more than the peer takes.
      .read_depth =
          std::bit_floor(std::min({options.read_depth, device.max_read_depth, largest_read_depth})),
      .max_inline_size = std::min(options.tuning.max_inline_size, largest_inline_size),
      .max_segments = std::min(
          {options.tuning.max_segments, device.max_segments, WorkRequestBuilder::max_segments}),
      .max_message_size = std::min(device.max_message_size, largest_message),
  };
}

ibv_qp_cap capacities_for(const ConnectionLimits& limits) noexcept {
  const auto narrow = [](std::size_t count) { return static_cast<std::uint32_t>(count); };
  return {
      .max_send_wr = narrow(limits.send_depth + 1),
      .max_recv_wr = narrow(std::max<std::size_t>(limits.receive_depth, 1)),
      .max_send_sge = narrow(limits.max_segments),
      .max_recv_sge = 1,
      .max_inline_data = narrow(limits.max_inline_size),
  };
}

void lower_to(const ibv_qp_cap& given, ConnectionLimits& limits) noexcept {
  limits.send_depth = given.max_send_wr - 1;
  limits.max_segments = given.max_send_sge;
  limits.max_inline_size = given.max_inline_data;
}

}  // namespace asio_rdma::detail
