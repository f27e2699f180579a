#include "connection/settings.hpp"

#include <algorithm>
#include <bit>

#include "engine/work_id.hpp"
#include "transfer/request_builder.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

using namespace std::chrono_literals;

// No device inlines more. Asking for it would only cost attempts.
constexpr std::size_t largest_inline_size = 1024;
// The handshake's field has 8 bits, and 255 has a meaning of its own.
constexpr std::size_t largest_read_depth = 128;
constexpr std::size_t largest_message = (std::size_t{1} << 31) - 1;

void require(bool holds, const char* rule) {
  if (!holds) throw verbs::Failure(asio::error::invalid_argument, rule);
}

}  // namespace

void validate(const PrivateData& data, std::size_t limit) {
  if (data.size() <= limit) return;
  throw verbs::Failure(error::private_data_too_long,
                       (data.size() == UINT8_MAX ? "at least " : "") + std::to_string(data.size()) +
                           " bytes where " + std::to_string(limit) + " fit");
}

void validate(const ConnectionOptions& options, std::size_t private_data_limit) {
  validate(options.private_data, private_data_limit);
  const Tuning& tuning = options.tuning;
  require(options.send_depth > 0, "send_depth must be at least 1");
  require(tuning.max_segments > 0, "max_segments must be at least 1");
  require(tuning.retry_count <= 7, "retry_count must be from 0 to 7");
  require(tuning.peer_rnr_retry_count <= 7, "peer_rnr_retry_count must be from 0 to 7");
  require(tuning.type_of_service <= UINT8_MAX, "type_of_service must be from 0 to 255");
  require(std::min({options.connect_timeout, options.send_timeout, options.keepalive,
                    tuning.peer_rnr_delay, tuning.ack_timeout}) >= 0s,
          "a duration in the ConnectionOptions is negative");
}

ConnectionLimits grant(const ConnectionOptions& options, const DeviceLimits& device) noexcept {
  const std::size_t deepest = std::min<std::size_t>(device.max_queue_depth, WorkId::max_indexes);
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
          {options.tuning.max_segments, device.max_segments, RequestBuilder::max_segments}),
      .max_message_size = std::min(device.max_message_size, largest_message),
  };
}

std::uint8_t rnr_timer_code(Clock::duration delay) noexcept {
  // Code 1 is 10 us. From 2 on the steps go 20, 30, 40, 60, 80, 120 us and so on, and 0 is last.
  if (delay <= 10us) return 1;
  for (std::uint8_t code = 2; code < 32; ++code) {
    if (delay <= (code % 2 == 0 ? 20us : 30us) * (1 << (code / 2 - 1))) return code;
  }
  return 0;
}

std::uint8_t ack_timeout_exponent(Clock::duration timeout) noexcept {
  std::uint8_t exponent = 1;
  while (exponent < 31 && 4096ns * (std::int64_t{1} << exponent) < timeout) ++exponent;
  return exponent;
}

}  // namespace asio_rdma::detail
