#include "connection/settings.hpp"

#include "cm/cm_failures.hpp"
#include "cm/server_addresses.hpp"
#include "support/checks.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {

using namespace test;

TEST_CASE("RNR delays and ACK timeouts are rounded up to InfiniBand's steps") {
  CHECK(rnr_timer_code(0us) == 1);
  CHECK(rnr_timer_code(11us) == 2);
  CHECK(rnr_timer_code(30us) == 3);
  CHECK(rnr_timer_code(640us) == 12);
  CHECK(rnr_timer_code(641us) == 13);
  CHECK(rnr_timer_code(491'520us) == 31);
  CHECK(rnr_timer_code(500ms) == 0);
  CHECK(ack_timeout_exponent(1ns) == 1);
  CHECK(ack_timeout_exponent(67ms) == 14);
  CHECK(ack_timeout_exponent(68ms) == 15);
  CHECK(ack_timeout_exponent(Clock::duration::max()) == 31);
}

TEST_CASE("wishes are lowered to a small device, and sends give way before receives") {
  const DeviceLimits device{.max_queue_depth = 1000,
                            .max_completions = 1500,
                            .max_segments = 3,
                            .max_read_depth = 126,
                            .max_message_size = 1 << 30};
  ConnectionLimits limits = grant({}, device);
  CHECK(limits.send_depth == 64);
  CHECK(limits.receive_depth == 64);
  CHECK(limits.max_segments == 3);

  limits = grant({.send_depth = SIZE_MAX, .receive_depth = 700, .read_depth = 500}, device);
  CHECK(limits.receive_depth == 700);
  CHECK(limits.send_depth == 799);
  CHECK(limits.read_depth == 64);

  limits = grant({.send_depth = 1, .receive_depth = SIZE_MAX}, device);
  CHECK(limits.send_depth == 1);
  CHECK(limits.receive_depth == 1000);
}

TEST_CASE("options that make no sense are refused by name") {
  const auto refusal = [](const ConnectionOptions& options) {
    return thrown_by([&] { return validate(options, 56), 0; }).what;
  };
  CHECK(refusal({}).empty());
  CHECK_CONTAINS(refusal({.send_depth = 0}), "send_depth");
  CHECK_CONTAINS(refusal({.keepalive = -1s}), "negative");
  CHECK_CONTAINS(refusal({.tuning = {.max_segments = 0}}), "max_segments");
  CHECK_CONTAINS(refusal({.tuning = {.retry_count = 8}}), "retry_count");
  CHECK_CONTAINS(refusal({.tuning = {.peer_rnr_retry_count = 8}}), "peer_rnr_retry_count");
  CHECK_CONTAINS(refusal({.tuning = {.type_of_service = 256}}), "type_of_service");
  CHECK_CONTAINS(refusal({.private_data = Bytes(57)}), "57 bytes where 56 fit");
}

TEST_CASE("a rejection's reason is not mistaken for an errno value") {
  const auto code = [](rdma_cm_event_type type, int status, const verbs::Behaviour& device = {}) {
    verbs::CmEvent event;
    event.type = type;
    event.status = status;
    const auto failure = explain_client_event(event, {}, device);
    return failure ? failure->code() : success;
  };
  CHECK(code(RDMA_CM_EVENT_REJECTED, 8) == asio::error::connection_refused);
  CHECK(code(RDMA_CM_EVENT_REJECTED, -ECONNREFUSED) == asio::error::connection_refused);
  CHECK(code(RDMA_CM_EVENT_REJECTED, 28) == error::rejected);
  // Each iWARP driver has a status of its own for it.
  CHECK(code(RDMA_CM_EVENT_REJECTED, -ECONNRESET, {.status_of_rejection = -ECONNRESET}) ==
        error::rejected);
  CHECK(code(RDMA_CM_EVENT_REJECTED, -ECONNRESET) == asio::error::connection_refused);
  CHECK(code(RDMA_CM_EVENT_REJECTED, 10) == error::handshake_failed);
  CHECK(code(RDMA_CM_EVENT_UNREACHABLE, -ETIMEDOUT) == error::peer_unreachable);
  CHECK(code(RDMA_CM_EVENT_CONNECT_ERROR, -EINVAL) == error::handshake_failed);
  CHECK(code(RDMA_CM_EVENT_ADDR_CHANGE, 0) == success);
}

TEST_CASE("numeric hosts and ports need no look-up") {
  CHECK(
      (parse_endpoint("192.0.2.1", "7471") == Endpoint(asio::ip::make_address("192.0.2.1"), 7471)));
  CHECK(parse_endpoint("2001:db8::1", "0").has_value());
  CHECK_FALSE(parse_endpoint("node7", "7471").has_value());
  CHECK_FALSE(parse_endpoint("192.0.2.1", "80x").has_value());
  CHECK(thrown_by([] { return parse_endpoint("node7", "65536"); }).code ==
        asio::error::service_not_found);
}

}  // namespace asio_rdma::detail
