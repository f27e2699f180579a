// The trace, against the calls that the seam saw.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cerrno>
#include <map>
#include <set>
#include <sstream>

#include "seam/tests/seam.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

using Kind = TraceEvent::Kind;
using Names = std::vector<std::string>;

/// Fetching events, polling and queries are no steps, and a queue's first arming stands for all.
bool is_step(std::string_view call) {
  static const std::set<std::string_view> others{
      "rdma_get_cm_event", "rdma_ack_cm_event", "ibv_get_cq_event", "ibv_poll_cq",
      "ibv_req_notify_cq", "rdma_get_devices",  "rdma_init_qp_attr"};
  return !others.contains(call) && !call.starts_with("ibv_query_");
}

std::string joined(const Names& names) {
  std::string text;
  for (const std::string& name : names) text += name + ' ';
  return text;
}

bool is_subsequence(const Names& part, const Names& whole) {
  auto next = part.begin();
  for (const std::string& name : whole) {
    if (next != part.end() && *next == name) ++next;
  }
  return next == part.end();
}

struct Traced : Bed {
  explicit Traced(TraceLevel level = TraceLevel::transfers) {
    // The pool may still be destroying what earlier tests left.
    settled_resources();
    seam.follow({.keeps_sequence = true});
    set_trace(
        io, [this](const TraceEvent& event) { events.push_back(event); }, level);
  }
  Traced(const Traced&) = delete;
  Traced& operator=(const Traced&) = delete;
  ~Traced() { set_trace(io, nullptr); }

  void connect_ends(const ConnectionOptions& options) {
    Acceptor acceptor(io, {rdma_address(), 0}, options);
    const Outcome<Connection> accepted;
    acceptor.async_accept(io, accepted);
    client = value_of(connect(acceptor.local_endpoint(), options));
    server = value_of(accepted);
  }

  /// The same calls, as often, and each connection's in the order in which they were made.
  void check_against_seam() const {
    settled_resources();
    Names seen = seam.record().sequence;
    std::erase_if(seen, [](const std::string& call) { return !is_step(call); });
    Names all;
    std::map<std::uint64_t, Names> by_id;
    for (const TraceEvent& event : events) {
      CHECK_FALSE(event.purpose.empty());
      if (event.kind != Kind::call || !is_step(event.name)) continue;
      if (event.detail.starts_with("in the same call")) continue;
      all.emplace_back(event.name);
      if (event.detail.starts_with("left to another thread")) continue;
      by_id[event.id].emplace_back(event.name);
    }
    INFO("the seam saw ", joined(seen));
    for (const auto& [id, calls] : by_id) {
      const std::string traced = joined(calls);
      CHECK_MESSAGE(is_subsequence(calls, seen), traced);
    }
    std::ranges::sort(all);
    std::ranges::sort(seen);
    CHECK(joined(all) == joined(seen));
  }

  [[nodiscard]] const TraceEvent& first(std::string_view name, std::string_view detail = {}) const {
    const auto found = std::ranges::find_if(events, [&](const TraceEvent& event) {
      return event.name == name && event.detail.find(detail) != std::string::npos;
    });
    REQUIRE_MESSAGE((found != events.end()), std::string(name));
    return *found;
  }

  [[nodiscard]] std::size_t count(Kind kind) const {
    return static_cast<std::size_t>(std::ranges::count(events, kind, &TraceEvent::kind));
  }

  /// Keeps the device open, since opening it is no connection's step.
  Streams other_users;
  Seam seam;
  std::vector<TraceEvent> events;
  Connection client;
  Connection server;
};

/// So few that one call posts them all.
constexpr std::size_t few_receives = 4;

std::string in_hex(std::uint64_t value) {
  std::ostringstream text;
  text << std::hex << "0x" << value;
  return text.str();
}

}  // namespace

TEST_CASE_FIXTURE(Traced, "the trace has exactly the calls of a connection's life, in order") {
  ConnectionOptions options{.receive_depth = few_receives};
  SUBCASE("with the defaults") {}
  SUBCASE("with shared receives") { options.shared_receive_queue = true; }
  SUBCASE("with rdma_cm's options") { options.tuning.type_of_service = 32; }
  SUBCASE("with an inline size that must be lowered") { options.tuning.max_inline_size = 60000; }
  connect_ends(options);
  check_usable(client, server);
  REQUIRE(send(client, asio::buffer(pattern(3000))).error() == success);
  REQUIRE(receive(server).error() == success);
  CHECK(disconnect(client).error() == success);
  CHECK(receive(server).error() == asio::error::eof);
  client.close();
  server.close();
  check_against_seam();
  for (const char* call : {"rdma_create_event_channel", "ibv_alloc_pd", "ibv_create_cq",
                           "ibv_req_notify_cq", "ibv_dereg_mr", "ibv_dealloc_pd"}) {
    CHECK(first(call).status == 0);
  }
  CHECK(count(Kind::state) <= seam.calls("ibv_query_qp"));
  std::string states;
  for (const TraceEvent& event : events) {
    const bool is_clients = event.id == first("rdma_connect").id;
    if (event.kind == Kind::state && is_clients) states += std::string(event.name) + ' ';
  }
  if (!on_iwarp()) CHECK(states == "INIT RTS ERR ");
  CHECK_CONTAINS(first("rdma_connect").detail, "retry_count 6, rnr_retry_count 7");
}

TEST_CASE_FIXTURE(Traced, "the trace shows why a connect failed, and what was given back") {
  const Endpoint vacant = Acceptor(io, {rdma_address(), 0}).local_endpoint();
  CHECK(connect(vacant, {.receive_depth = few_receives}).error() ==
        asio::error::connection_refused);
  check_against_seam();
  // Soft-iWARP knows within the call.
  CHECK(first(on_iwarp() ? "rdma_connect" : "RDMA_CM_EVENT_REJECTED").status ==
        (on_iwarp() ? ECONNREFUSED : 8));
}

TEST_CASE_FIXTURE(Traced, "the trace times an event from the call that it answers") {
  connect_ends({});
  const TraceEvent& request = first("rdma_connect");
  const auto answer = std::ranges::find_if(events, [&](const TraceEvent& event) {
    return event.id == request.id && event.name == "RDMA_CM_EVENT_ESTABLISHED";
  });
  REQUIRE((answer != events.end()));
  CHECK(answer->time - answer->duration == request.time);
}

TEST_CASE_FIXTURE(Traced, "the trace tells once of a domain that the program made itself") {
  const ProtectionDomain domain(rdma_device());
  Acceptor acceptor(io, {rdma_address(), 0});
  const Outcome<Connection> connected;
  Connector connector(io);
  connector.async_connect(acceptor.local_endpoint(), connected);
  const Outcome<Connection> accepted;
  ConnectRequest request = next_request(acceptor);
  request.use_domain(domain);
  request.async_accept(accepted);
  server = value_of(accepted);
  CHECK(await(connected).error() == success);
  CHECK(first("ibv_alloc_pd", "called earlier").id == first("rdma_accept").id);
}

TEST_CASE_FIXTURE(Traced,
                  "the trace of transfers has each work request's keys, and its completion") {
  connect_ends({});
  const MemoryRegion source = region_with(server.domain(), pattern(5000));
  const MemoryRegion sink = region_with(client.domain(), Bytes(5000));
  REQUIRE(read(client, sink.buffer(), source.remote()).error() == success);
  const std::string posted = first("ibv_post_send", "IBV_WR_RDMA_READ").detail;
  CHECK_CONTAINS(posted, "length 5000, lkey " + in_hex(sink.native_handle()->lkey));
  CHECK_CONTAINS(posted, "remote_addr " + in_hex(source.remote().address) + ", rkey " +
                             in_hex(source.remote().key));
  CHECK(first("IBV_WC_RDMA_READ").detail == posted.substr(0, posted.find(',')));

  REQUIRE(send(client, asio::buffer(pattern(77))).error() == success);
  REQUIRE(receive(server).error() == success);
  CHECK(first("IBV_WC_RECV", "byte_len 77").id == first("rdma_accept").id);
}

TEST_CASE("the trace leaves transfers out unless they are asked for") {
  Traced traced(TraceLevel::connections);
  traced.connect_ends({});
  traced.check_usable(traced.client, traced.server);
  CHECK(traced.count(Kind::completion) == 0);
  // Those that end a connect on Soft-iWARP are no transfers.
  CHECK(std::ranges::none_of(traced.events, [](const TraceEvent& event) {
    return event.name == "ibv_post_send" && !event.detail.ends_with("for the accept");
  }));
}

}  // namespace asio_rdma::test
