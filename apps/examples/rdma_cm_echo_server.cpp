// An echo server for many clients at once, in plain librdmacm and libibverbs.
//
// It does by hand what coroutine_echo_server.cpp does with asio_rdma. Read rdma_cm_echo_client.cpp
// first. Build it alone with: g++ -std=c++20 rdma_cm_echo_server.cpp -lrdmacm -libverbs

#include <fcntl.h>
#include <poll.h>
#include <rdma/rdma_cma.h>

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cerrno>
#include <cstdint>
#include <iostream>
#include <map>
#include <string>
#include <system_error>
#include <vector>

namespace {

constexpr std::uint32_t buffer_size = 4096;
// While one buffer's echo is under way, the client's next message needs another.
constexpr std::uint32_t buffer_count = 8;

// rdma_cm's calls return -1 and set errno. Most verbs return the errno value itself.
void check(const char* call, int result) {
  if (result != 0)
    throw std::system_error(result < 0 ? errno : result, std::system_category(), call);
}

// A call that makes an object returns null and sets errno.
template <class Object>
Object* made(const char* call, Object* object) {
  check(call, object == nullptr ? -1 : 0);
  return object;
}

// One connection. Each of its buffers goes round: receive a message, send it back, receive again.
class Client {
 public:
  explicit Client(rdma_cm_id* id) : id_(id) {}
  Client(const Client&) = delete;
  Client& operator=(const Client&) = delete;

  // Each object goes before those that it was made from. If the client's request has not been
  // accepted, destroying the id rejects it.
  ~Client() {
    if (id_->qp != nullptr) rdma_destroy_qp(id_);
    if (completions_ != nullptr) ibv_destroy_cq(completions_);
    if (wakeups_ != nullptr) ibv_destroy_comp_channel(wakeups_);
    if (region_ != nullptr) ibv_dereg_mr(region_);
    if (domain_ != nullptr) ibv_dealloc_pd(domain_);
    rdma_destroy_id(id_);
  }

  void accept(const rdma_conn_param& request) {
    make_queues();
    // Receives go first: the client may send the moment that it has our reply.
    for (std::uint64_t index = 0; index < buffer_count; ++index) post_receive(index);
    rdma_conn_param reply{};
    reply.rnr_retry_count = 7;  // The client may retry for ever while no receive is posted.
    // Allow one READ at a time if the client asks: on iWARP, asio_rdma's probes are READs.
    reply.responder_resources = std::min<std::uint8_t>(request.responder_resources, 1);
    reply.initiator_depth = std::min<std::uint8_t>(request.initiator_depth, 1);
    check("rdma_accept", rdma_accept(id_, &reply));
  }

  // Readable when the completion queue has something new.
  [[nodiscard]] int descriptor() const { return wakeups_->fd; }

  void handle_completions() {
    ibv_cq* queue = nullptr;
    void* unused = nullptr;
    check("ibv_get_cq_event", ibv_get_cq_event(wakeups_, &queue, &unused));
    ibv_ack_cq_events(queue, 1);
    // Ask for the next wake-up before emptying the queue, or a completion could slip in between.
    check("ibv_req_notify_cq", ibv_req_notify_cq(queue, 0));
    for (ibv_wc completion{}; ibv_poll_cq(queue, 1, &completion) == 1;) {
      // When a connection ends, all its work requests complete with this status.
      if (completion.status == IBV_WC_WR_FLUSH_ERR) continue;
      if (completion.status != IBV_WC_SUCCESS) {
        throw std::runtime_error(ibv_wc_status_str(completion.status));
      }
      if (completion.opcode == IBV_WC_RECV) {
        post_send(completion.wr_id, completion.byte_len);
      } else {
        post_receive(completion.wr_id);
      }
    }
  }

 private:
  // The client's request has told which device it came through: id_->verbs.
  void make_queues() {
    domain_ = made("ibv_alloc_pd", ibv_alloc_pd(id_->verbs));
    const unsigned access = IBV_ACCESS_LOCAL_WRITE;  // Receives write to it; the peer may not.
    region_ = made("ibv_reg_mr", ibv_reg_mr(domain_, &buffers_, sizeof buffers_, access));
    wakeups_ = made("ibv_create_comp_channel", ibv_create_comp_channel(id_->verbs));
    completions_ =
        made("ibv_create_cq", ibv_create_cq(id_->verbs, buffer_count, nullptr, wakeups_, 0));
    check("ibv_req_notify_cq", ibv_req_notify_cq(completions_, 0));
    ibv_qp_init_attr queues{};
    queues.qp_type = IBV_QPT_RC;
    queues.send_cq = queues.recv_cq = completions_;
    queues.cap.max_send_wr = queues.cap.max_recv_wr = buffer_count;
    queues.cap.max_send_sge = queues.cap.max_recv_sge = 1;
    check("rdma_create_qp", rdma_create_qp(id_, domain_, &queues));
  }

  // How a work request names memory: an address, a length, and the region's local key.
  ibv_sge entry_for(std::uint64_t index, std::uint32_t size) {
    return {reinterpret_cast<std::uintptr_t>(buffers_.at(index).data()), size, region_->lkey};
  }

  // The completion brings wr_id back, and so tells which buffer it is about.
  void post_receive(std::uint64_t index) {
    ibv_sge into = entry_for(index, buffer_size);
    ibv_recv_wr receive{.wr_id = index, .next = nullptr, .sg_list = &into, .num_sge = 1};
    ibv_recv_wr* refused = nullptr;
    check("ibv_post_recv", ibv_post_recv(id_->qp, &receive, &refused));
  }

  void post_send(std::uint64_t index, std::uint32_t size) {
    ibv_sge from = entry_for(index, size);
    ibv_send_wr send{};
    send.wr_id = index;
    send.opcode = IBV_WR_SEND;
    send.send_flags = IBV_SEND_SIGNALED;  // Its completion tells when the buffer is free again.
    send.sg_list = &from;
    send.num_sge = size == 0 ? 0 : 1;  // Some adapters take an entry's length of 0 for 2 GiB.
    ibv_send_wr* refused = nullptr;
    check("ibv_post_send", ibv_post_send(id_->qp, &send, &refused));
  }

  rdma_cm_id* id_;
  ibv_pd* domain_ = nullptr;
  ibv_mr* region_ = nullptr;
  ibv_comp_channel* wakeups_ = nullptr;
  ibv_cq* completions_ = nullptr;
  std::array<std::array<char, buffer_size>, buffer_count> buffers_{};
};

using Clients = std::map<rdma_cm_id*, Client>;

// A failure costs one client its connection, and the server goes on.
template <class Step>
void try_step(Clients& clients, rdma_cm_id* id, Step step) {
  try {
    step(clients.try_emplace(id, id).first->second);
  } catch (const std::runtime_error& error) {
    std::cerr << error.what() << '\n';
    clients.erase(id);
  }
}

void handle_event(rdma_event_channel* events, Clients& clients) {
  // Copy the event and acknowledge it at once: rdma_destroy_id waits for that.
  rdma_cm_event* fetched = nullptr;
  if (rdma_get_cm_event(events, &fetched) != 0 && errno == EAGAIN) return;
  const rdma_cm_event event = *made("rdma_get_cm_event", fetched);
  rdma_ack_cm_event(fetched);

  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    // event.id is a new id, as accept(2) gives a new socket. But the client is not connected yet.
    try_step(clients, event.id, [&](Client& client) { client.accept(event.param.conn); });
  } else if (event.event != RDMA_CM_EVENT_ESTABLISHED && clients.contains(event.id)) {
    // DISCONNECTED, or a handshake that failed. The client waits for this answer.
    rdma_disconnect(event.id);
    clients.erase(event.id);
  }
}

// Sleeps on the event channel and on every client's completion channel, as an io_context would.
[[noreturn]] void serve(rdma_event_channel* events) {
  // An event that poll has announced vanishes if its id is destroyed before it is fetched.
  check("fcntl", fcntl(events->fd, F_SETFL, O_NONBLOCK));
  for (Clients clients;;) {
    std::vector<pollfd> watched{{events->fd, POLLIN, 0}};
    std::vector<rdma_cm_id*> ids{nullptr};
    for (const auto& [id, client] : clients) {
      watched.push_back({client.descriptor(), POLLIN, 0});
      ids.push_back(id);
    }
    if (poll(watched.data(), watched.size(), -1) < 0 && errno != EINTR) check("poll", -1);
    for (std::size_t index = 1; index < watched.size(); ++index) {
      if (watched[index].revents == 0) continue;
      try_step(clients, ids[index], [](Client& client) { client.handle_completions(); });
    }
    if (watched[0].revents != 0) handle_event(events, clients);
  }
}

}  // namespace

int main(int argc, char** argv) try {
  const auto port = static_cast<std::uint16_t>(argc > 1 ? std::stoi(argv[1]) : 7471);
  sockaddr_in everywhere{};
  everywhere.sin_family = AF_INET;
  everywhere.sin_port = boost::endian::native_to_big(port);

  rdma_event_channel* events = made("rdma_create_event_channel", rdma_create_event_channel());
  rdma_cm_id* listener = nullptr;
  check("rdma_create_id", rdma_create_id(events, &listener, nullptr, RDMA_PS_TCP));
  check("rdma_bind_addr", rdma_bind_addr(listener, reinterpret_cast<sockaddr*>(&everywhere)));
  check("rdma_listen", rdma_listen(listener, 128));

  const std::uint16_t bound = boost::endian::big_to_native(rdma_get_src_port(listener));
  std::cout << "listening on 0.0.0.0:" << bound << std::endl;
  serve(events);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
