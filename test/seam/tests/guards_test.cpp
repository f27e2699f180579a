// The seam's own test: each of its guards fires when bare verbs break that rule.

#include <poll.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <csignal>

#include "faults/support/child.hpp"
#include "seam/tests/seam.hpp"

namespace asio_rdma::test {
namespace {

/// A guard fires before the call reaches the device, so a forked child can make it.
void check_aborts(const char* message, const std::function<void()>& call) {
  Child child([&] {
    static_cast<void>(std::signal(SIGABRT, SIG_DFL));
    call();
    return 0;
  });
  CHECK(child.wait() == Child::killed_by(SIGABRT));
  CHECK_CONTAINS(child.output(), message);
}

int post_bare(ibv_qp* queue_pair, ibv_wr_opcode opcode, std::vector<ibv_sge> segments,
              unsigned flags = 0, RemoteBuffer remote = {}) {
  ibv_send_wr work{};
  work.sg_list = segments.data();
  work.num_sge = static_cast<int>(segments.size());
  work.opcode = opcode;
  work.send_flags = flags;
  work.wr.rdma = {remote.address, remote.key};
  ibv_send_wr* refused = nullptr;
  return ibv_post_send(queue_pair, &work, &refused);
}

/// An unconnected queue pair on the device of a connection, with a completion queue of two entries.
struct BareVerbs {
  static constexpr std::uint64_t receive_id = 77;

  BareVerbs() {
    ibv_qp_init_attr attributes{};
    attributes.qp_type = IBV_QPT_RC;
    attributes.send_cq = attributes.recv_cq = completions;
    attributes.cap = {4, 4, 2, 1, 16};
    queue_pair = ibv_create_qp(domain, &attributes);
    REQUIRE(queue_pair != nullptr);
    move_to(IBV_QPS_INIT, IBV_QP_PKEY_INDEX | IBV_QP_PORT | IBV_QP_ACCESS_FLAGS);
  }
  BareVerbs(const BareVerbs&) = delete;
  BareVerbs& operator=(const BareVerbs&) = delete;
  ~BareVerbs() {
    if (queue_pair != nullptr) ibv_destroy_qp(queue_pair);
    for (ibv_mr* region : regions) ibv_dereg_mr(region);
    ibv_destroy_cq(completions);
    ibv_destroy_comp_channel(channel);
    ibv_dealloc_pd(domain);
  }

  void move_to(ibv_qp_state state, int mask = 0) const {
    ibv_qp_attr attributes{};
    attributes.qp_state = state;
    attributes.port_num = 1;
    REQUIRE(ibv_modify_qp(queue_pair, &attributes, IBV_QP_STATE | mask) == 0);
  }

  ibv_sge segment(std::uint32_t size, int access = IBV_ACCESS_LOCAL_WRITE) {
    regions.push_back((ibv_reg_mr)(domain, memory.data(), memory.size(), access));
    return {reinterpret_cast<std::uintptr_t>(memory.data()), size, regions.back()->lkey};
  }

  int post_receive(ibv_sge into) const {
    ibv_recv_wr work{receive_id, nullptr, &into, 1};
    ibv_recv_wr* refused = nullptr;
    return ibv_post_recv(queue_pair, &work, &refused);
  }

  /// Returns once the entry is in the completion queue.
  void flush_a_receive() {
    REQUIRE(ibv_req_notify_cq(completions, 0) == 0);
    REQUIRE(post_receive(segment(8)) == 0);
    move_to(IBV_QPS_ERR);
    pollfd announced{channel->fd, POLLIN, 0};
    REQUIRE(poll(&announced, 1, -1) == 1);
  }

  Seam seam;
  Pair pair;
  ibv_context* device = pair.client.native_handle().id->verbs;
  ibv_pd* domain = ibv_alloc_pd(device);
  ibv_comp_channel* channel = ibv_create_comp_channel(device);
  ibv_cq* completions = ibv_create_cq(device, 2, nullptr, channel, 0);
  ibv_qp* queue_pair = nullptr;
  Bytes memory = Bytes(64);
  std::vector<ibv_mr*> regions;
};

}  // namespace

TEST_CASE("the seam frees a send slot only when a later completion is polled") {
  const Seam seam;
  Pair pair({.send_depth = 3});
  constexpr std::uint8_t slots = 4;  // One is for probes.
  const MemoryRegion target = region_with(pair.server.domain(), Bytes(1));
  const auto write_unsignalled = [&](std::uint8_t byte) {
    return post_bare(pair.client.native_handle().queue_pair, IBV_WR_RDMA_WRITE,
                     {{reinterpret_cast<std::uintptr_t>(&byte), 1, 0}}, IBV_SEND_INLINE,
                     target.remote());
  };
  for (std::uint8_t byte = 1; byte < slots; ++byte) REQUIRE(write_unsignalled(byte) == 0);
  REQUIRE(pair.write(pair.client, {}, target.remote()).error() == success);

  for (std::uint8_t byte = 1; byte <= slots; ++byte) REQUIRE(write_unsignalled(byte) == 0);
  wait_for([&] { return bytes_of(target.buffer()) == Bytes{slots}; });
  check_aborts("a work queue is full", [&] { write_unsignalled(0); });
}

TEST_CASE_FIXTURE(BareVerbs, "the seam refuses more requests than the completion queue holds") {
  const ibv_sge into = segment(8);
  REQUIRE(post_receive(into) == 0);
  REQUIRE(post_receive(into) == 0);
  check_aborts("than the completion queue holds", [&] { post_receive(into); });
}

TEST_CASE_FIXTURE(BareVerbs, "the seam refuses requests that go beyond what was granted") {
  const ibv_sge part = segment(9, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  check_aborts("more segments", [&] { post_bare(queue_pair, IBV_WR_SEND, {part, part, part}); });
  check_aborts("more bytes are inline", [&] {
    post_bare(queue_pair, IBV_WR_SEND, {part, part}, IBV_SEND_INLINE);
  });
  check_aborts("marked as inline",
               [&] { post_bare(queue_pair, IBV_WR_RDMA_READ, {part}, IBV_SEND_INLINE); });
  check_aborts("read depth of 0", [&] { post_bare(queue_pair, IBV_WR_RDMA_READ, {part}); });
  check_aborts("open to remote access", [&] { post_receive(part); });
}

TEST_CASE_FIXTURE(BareVerbs, "the seam holds segments to the rules of their transport") {
  if (on_iwarp()) {
    const ibv_sge sink = segment(8);
    check_aborts("needs IBV_ACCESS_REMOTE_WRITE",
                 [&] { post_bare(queue_pair, IBV_WR_RDMA_READ, {sink}); });
    check_aborts("a READ has more segments", [&] {
      post_bare(queue_pair, IBV_WR_RDMA_READ, {sink, sink});
    });
  } else {
    const ibv_sge empty = segment(0);
    check_aborts("a segment is empty", [&] { post_bare(queue_pair, IBV_WR_SEND, {empty}); });
    check_aborts("a segment is empty", [&] { post_receive(empty); });
  }
}

TEST_CASE_FIXTURE(BareVerbs, "the seam refuses a read depth above the client's or the device's") {
  rdma_conn_param wish{};
  wish.initiator_depth = static_cast<std::uint8_t>(pair.client.limits().read_depth + 1);
  check_aborts("above what the client offered",
               [&] { rdma_accept(pair.server.native_handle().id, &wish); });
  seam.follow({.limits = {.device = pair.client.device().name(), .read_depth = 2}});
  check_aborts("above the device's", [&] { rdma_connect(pair.client.native_handle().id, &wish); });
}

TEST_CASE_FIXTURE(BareVerbs, "the seam scrambles the undefined fields of a failed completion") {
  flush_a_receive();
  ibv_wc entry{};
  REQUIRE(ibv_poll_cq(completions, 1, &entry) == 1);
  CHECK(entry.wr_id == receive_id);
  CHECK(entry.status == IBV_WC_WR_FLUSH_ERR);
  CHECK(entry.opcode == IBV_WC_SEND);
  CHECK(entry.byte_len > memory.size());
}

TEST_CASE_FIXTURE(BareVerbs, "the seam purges the entries of a destroyed queue pair") {
  flush_a_receive();
  REQUIRE(ibv_destroy_qp(std::exchange(queue_pair, nullptr)) == 0);
  ibv_wc entry{};
  CHECK(ibv_poll_cq(completions, 1, &entry) == 0);
}

TEST_CASE_FIXTURE(BareVerbs, "the seam demands that events are acknowledged exactly") {
  flush_a_receive();
  ibv_cq* announced = nullptr;
  void* owner = nullptr;
  REQUIRE(ibv_get_cq_event(channel, &announced, &owner) == 0);
  check_aborts("unacknowledged events", [&] { ibv_destroy_cq(announced); });
  check_aborts("more events are acknowledged", [&] { ibv_ack_cq_events(announced, 2); });
  ibv_ack_cq_events(announced, 1);
}

TEST_CASE_FIXTURE(BareVerbs, "the seam fails the call that it is told to, and no other") {
  ibv_device_attr attributes{};
  const auto results = [&](const seam::Fault& fault) {
    seam.follow({.fault = fault});
    return std::array{ibv_query_device(device, &attributes), ibv_req_notify_cq(completions, 0),
                      ibv_query_device(device, &attributes), ibv_req_notify_cq(completions, 0)};
  };
  CHECK(results({.nth = 2, .error = EPERM}) == std::array{0, EPERM, 0, 0});
  CHECK(results({.call = "ibv_query_device", .nth = 2, .error = EIO}) == std::array{0, 0, EIO, 0});
  CHECK(results({.nth = 3, .error = EIO, .lasting = true}) == std::array{0, 0, EIO, EIO});
  seam.follow({});
}

}  // namespace asio_rdma::test
