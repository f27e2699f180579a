#include "connection/settings.hpp"

#include <algorithm>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {

using namespace std::chrono_literals;

void require(bool holds, const std::string& rule) {
  if (!holds) throw verbs::Failure(asio::error::invalid_argument, rule);
}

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
  require(options.backlog.max_handshakes > 0, "backlog.max_handshakes must be at least 1");
  require(tuning.max_segments > 0, "max_segments must be at least 1");
  require(tuning.retry_count <= 7, "retry_count must be from 0 to 7");
  require(tuning.peer_rnr_retry_count <= 7, "peer_rnr_retry_count must be from 0 to 7");
  require(tuning.type_of_service <= UINT8_MAX, "type_of_service must be from 0 to 255");
  require(std::min({options.connect_timeout, options.send_timeout, options.keepalive,
                    tuning.peer_rnr_delay, tuning.ack_timeout}) >= 0s,
          "a duration in the ConnectionOptions is negative");
}

void set_type_of_service(verbs::CmId& id, const Tuning& tuning, Tracer& tracer) {
  if (tuning.type_of_service == 0) return;
  tracer.call(
      "rdma_set_option",
      [&] { id.set_type_of_service(static_cast<std::uint8_t>(tuning.type_of_service)); },
      [&] { return "type of service " + std::to_string(tuning.type_of_service); });
}

void set_ack_timeout(verbs::CmId& id, const Tuning& tuning, Tracer& tracer) {
  if (tuning.ack_timeout == Clock::duration::zero()) return;
  tracer.call(
      "rdma_set_option", [&] { id.set_ack_timeout(ack_timeout_exponent(tuning.ack_timeout)); },
      [&] { return "ACK timeout " + to_string(tuning.ack_timeout); });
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
