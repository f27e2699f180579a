// Sends a text to an echo server and checks the answer, in plain librdmacm and libibverbs.
//
// It does by hand what coroutine_echo_client.cpp does with asio_rdma, and docs/rdma-cm.md lays the
// two side by side. Build it alone with: g++ -std=c++20 rdma_cm_echo_client.cpp -lrdmacm -libverbs

#include <netdb.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <array>
#include <cerrno>
#include <cstdint>
#include <cstdlib>
#include <iostream>
#include <string>
#include <system_error>

namespace {

constexpr int timeout_ms = 10'000;
constexpr std::uint32_t buffer_size = 4096;

// The kernel releases all that a process holds, so a failure needs no tear-down.
[[noreturn]] void fail(const std::string& reason) {
  std::cerr << reason << '\n';
  std::_Exit(1);
}

// rdma_cm's calls return -1 and set errno. Most verbs return the errno value itself.
void check(const char* call, int result) {
  if (result != 0)
    fail(call + (": " + std::system_category().message(result < 0 ? errno : result)));
}

// A call that makes an object returns null and sets errno.
template <class Object>
Object* made(const char* call, Object* object) {
  check(call, object == nullptr ? -1 : 0);
  return object;
}

// A call only starts a step. Its outcome comes later, as an event on the channel.
void await_event(rdma_event_channel* events, rdma_cm_event_type wanted) {
  pollfd readable{.fd = events->fd, .events = POLLIN, .revents = 0};
  if (poll(&readable, 1, timeout_ms) != 1) fail("the server does not answer");
  rdma_cm_event* event = nullptr;
  check("rdma_get_cm_event", rdma_get_cm_event(events, &event));
  if (event->event != wanted) {
    fail(rdma_event_str(event->event) + (", status " + std::to_string(event->status)));
  }
  // rdma_destroy_id would wait for ever for an event that was not acknowledged.
  rdma_ack_cm_event(event);
}

// Sleeps until a work request has ended, and returns its work completion.
ibv_wc await_completion(ibv_cq* queue) {
  for (;;) {
    // Ask for a wake-up first and look afterwards: a completion that is already there causes none.
    check("ibv_req_notify_cq", ibv_req_notify_cq(queue, 0));
    ibv_wc completion{};
    const int count = ibv_poll_cq(queue, 1, &completion);
    if (count < 0) fail("ibv_poll_cq failed");
    if (count == 1 && completion.status != IBV_WC_SUCCESS)
      fail(ibv_wc_status_str(completion.status));
    if (count == 1) return completion;

    pollfd readable{.fd = queue->channel->fd, .events = POLLIN, .revents = 0};
    if (poll(&readable, 1, timeout_ms) != 1) fail("the server does not answer");
    void* unused = nullptr;
    check("ibv_get_cq_event", ibv_get_cq_event(queue->channel, &queue, &unused));
    ibv_ack_cq_events(queue, 1);
  }
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 4) fail("arguments: HOST PORT TEXT");
  const std::string text = argv[3];
  if (text.size() > buffer_size) fail("the text has more than 4096 bytes");
  addrinfo* server = nullptr;
  const int status = getaddrinfo(argv[1], argv[2], nullptr, &server);
  if (status != 0) fail(gai_strerror(status));

  // 1. Find the device that leads to the server, and the path through the fabric.
  rdma_event_channel* events = made("rdma_create_event_channel", rdma_create_event_channel());
  rdma_cm_id* id = nullptr;
  check("rdma_create_id", rdma_create_id(events, &id, nullptr, RDMA_PS_TCP));
  check("rdma_resolve_addr", rdma_resolve_addr(id, nullptr, server->ai_addr, timeout_ms));
  await_event(events, RDMA_CM_EVENT_ADDR_RESOLVED);
  check("rdma_resolve_route", rdma_resolve_route(id, timeout_ms));
  await_event(events, RDMA_CM_EVENT_ROUTE_RESOLVED);

  // 2. Register memory. Like the queues it belongs to a device, and id->verbs is known only now.
  std::array<std::array<char, buffer_size>, 2> buffers{};
  auto& [outgoing, incoming] = buffers;
  ibv_pd* domain = made("ibv_alloc_pd", ibv_alloc_pd(id->verbs));
  const unsigned access = IBV_ACCESS_LOCAL_WRITE;  // Receives write to it; the peer may not.
  ibv_mr* region = made("ibv_reg_mr", ibv_reg_mr(domain, &buffers, sizeof buffers, access));

  // 3. Make the queues. The completion queue needs room for every work request in flight.
  ibv_comp_channel* wakeups = made("ibv_create_comp_channel", ibv_create_comp_channel(id->verbs));
  ibv_cq* completions = made("ibv_create_cq", ibv_create_cq(id->verbs, 2, nullptr, wakeups, 0));
  ibv_qp_init_attr queues{};
  queues.qp_type = IBV_QPT_RC;
  queues.send_cq = queues.recv_cq = completions;
  queues.cap.max_send_wr = queues.cap.max_recv_wr = 1;
  queues.cap.max_send_sge = queues.cap.max_recv_sge = 1;
  check("rdma_create_qp", rdma_create_qp(id, domain, &queues));

  // 4. Post the receive before the server can send, and connect.
  ibv_sge into{reinterpret_cast<std::uintptr_t>(incoming.data()), buffer_size, region->lkey};
  ibv_recv_wr receive{.wr_id = 0, .next = nullptr, .sg_list = &into, .num_sge = 1};
  ibv_recv_wr* refused_receive = nullptr;
  check("ibv_post_recv", ibv_post_recv(id->qp, &receive, &refused_receive));
  rdma_conn_param parameters{};
  parameters.retry_count = 6;          // Retransmissions of a packet that is not acknowledged.
  parameters.rnr_retry_count = 7;      // The server may retry for ever while no receive is posted.
  parameters.responder_resources = 1;  // The server may READ, as asio_rdma's probes do on iWARP.
  parameters.initiator_depth = 1;
  check("rdma_connect", rdma_connect(id, &parameters));
  await_event(events, RDMA_CM_EVENT_ESTABLISHED);

  // 5. Send. The bytes must lie in the region, and stay as they are until the completion.
  const auto size = static_cast<std::uint32_t>(text.copy(outgoing.data(), buffer_size));
  ibv_sge from{reinterpret_cast<std::uintptr_t>(outgoing.data()), size, region->lkey};
  ibv_send_wr send{};
  send.opcode = IBV_WR_SEND;
  send.send_flags = IBV_SEND_SIGNALED;  // Without this, a send that succeeds has no completion.
  send.sg_list = &from;
  send.num_sge = size == 0 ? 0 : 1;  // Some adapters take an entry's length of 0 for 2 GiB.
  ibv_send_wr* refused_send = nullptr;
  check("ibv_post_send", ibv_post_send(id->qp, &send, &refused_send));

  // 6. Wait for the send's completion and the receive's, which may come in either order.
  std::string answer;
  for (int awaited = 2; awaited != 0; --awaited) {
    const ibv_wc completion = await_completion(completions);
    if (completion.opcode == IBV_WC_RECV) answer.assign(incoming.data(), completion.byte_len);
  }

  // 7. Disconnect, and destroy each object before those that it was made from.
  check("rdma_disconnect", rdma_disconnect(id));
  await_event(events, RDMA_CM_EVENT_DISCONNECTED);
  rdma_destroy_qp(id);
  ibv_destroy_cq(completions);
  ibv_destroy_comp_channel(wakeups);
  ibv_dereg_mr(region);
  ibv_dealloc_pd(domain);
  rdma_destroy_id(id);
  rdma_destroy_event_channel(events);

  freeaddrinfo(server);
  if (answer != text) fail("the echo differs");
  std::cout << answer << '\n';
}
