#include "bare_link.hpp"

#include <cstring>
#include <string>

#include "measurement.hpp"

namespace bench {
namespace {

constexpr std::uint32_t inline_size = 64;
constexpr int resolve_milliseconds = 10'000;
constexpr unsigned events_an_acknowledgement = 1024;

}  // namespace

BareLink::BareLink(const Settings& settings, std::uint32_t send_depth, std::uint32_t receive_depth,
                   const std::function<void()>& listening)
    : is_server_(settings.is_server),
      memory_(2 * settings.size),
      event_channel_(rdma_create_event_channel()) {
  check(event_channel_ != nullptr, "no RDMA device");
  check(rdma_create_id(event_channel_, &id_, nullptr, RDMA_PS_TCP) == 0, "cannot make an id");
  asio_rdma::Endpoint server = settings.server;
  if (is_server_) {
    check(rdma_bind_addr(id_, server.data()) == 0 && rdma_listen(id_, 1) == 0, "cannot listen");
    if (listening) listening();
    await(RDMA_CM_EVENT_CONNECT_REQUEST);
  } else {
    check(rdma_resolve_addr(id_, nullptr, server.data(), resolve_milliseconds) == 0, "no address");
    await(RDMA_CM_EVENT_ADDR_RESOLVED);
    check(rdma_resolve_route(id_, resolve_milliseconds) == 0, "no route");
    await(RDMA_CM_EVENT_ROUTE_RESOLVED);
  }

  make_queues(send_depth, receive_depth);
  const ibv_mr* region = ibv_reg_mr(id_->qp->pd, memory_.data(), memory_.size(),
                                    IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE);
  check(region != nullptr, "cannot register memory");
  const auto size = static_cast<std::uint32_t>(settings.size);
  outgoing_ = {reinterpret_cast<std::uintptr_t>(memory_.data()), size, region->lkey};
  incoming_ = {outgoing_.addr + size, size, region->lkey};
  receive_.sg_list = &incoming_;
  receive_.num_sge = 1;
  for (std::uint32_t posted = 0; posted < receive_depth; ++posted) post_receive();

  const Target offer{incoming_.addr, region->rkey};
  rdma_conn_param parameters{};
  parameters.private_data = &offer;
  parameters.private_data_len = sizeof offer;
  parameters.retry_count = 6;
  parameters.rnr_retry_count = 7;
  check((is_server_ ? rdma_accept : rdma_connect)(id_, &parameters) == 0, "cannot connect");
  await(RDMA_CM_EVENT_ESTABLISHED);
}

void BareLink::await(rdma_cm_event_type type) {
  rdma_cm_event* event = nullptr;
  check(rdma_get_cm_event(event_channel_, &event) == 0, "cannot read rdma_cm's events");
  if (event->event != type) fail(std::string("unexpected ") + rdma_event_str(event->event));
  id_ = event->id;
  if (type == RDMA_CM_EVENT_ESTABLISHED && !is_server_) {
    check(event->param.conn.private_data_len >= sizeof target_, "the server named no memory");
    std::memcpy(&target_, event->param.conn.private_data, sizeof target_);
  }
  rdma_ack_cm_event(event);
}

void BareLink::make_queues(std::uint32_t send_depth, std::uint32_t receive_depth) {
  completion_channel_ = ibv_create_comp_channel(id_->verbs);
  check(completion_channel_ != nullptr, "cannot make a completion channel");
  completions_ = ibv_create_cq(id_->verbs, static_cast<int>(send_depth + receive_depth), nullptr,
                               completion_channel_, 0);
  check(completions_ != nullptr, "cannot make a completion queue");

  ibv_qp_init_attr attributes{};
  attributes.send_cq = attributes.recv_cq = completions_;
  attributes.cap = {send_depth, receive_depth, 1, 1, inline_size};
  attributes.qp_type = IBV_QPT_RC;
  check(rdma_create_qp(id_, nullptr, &attributes) == 0, "cannot make a queue pair");
}

void BareLink::finish() {
  if (!is_server_) rdma_disconnect(id_);
  await(RDMA_CM_EVENT_DISCONNECTED);
  if (is_server_) rdma_disconnect(id_);
}

ibv_send_wr BareLink::request(ibv_wr_opcode opcode) noexcept {
  ibv_send_wr request{};
  request.opcode = opcode;
  request.sg_list = &outgoing_;
  request.num_sge = 1;
  if (outgoing_.length <= inline_size) request.send_flags = IBV_SEND_INLINE;
  request.wr.rdma.remote_addr = target_.address;
  request.wr.rdma.rkey = static_cast<std::uint32_t>(target_.key);
  return request;
}

void BareLink::post(ibv_send_wr& first) {
  ibv_send_wr* refused = nullptr;
  check(ibv_post_send(id_->qp, &first, &refused) == 0, "cannot post a request");
}

void BareLink::post_receive() {
  ibv_recv_wr* refused = nullptr;
  check(ibv_post_recv(id_->qp, &receive_, &refused) == 0, "cannot post a receive");
}

void BareLink::ask_for_event() {
  check(ibv_req_notify_cq(completions_, 0) == 0, "cannot ask for a completion event");
}

void BareLink::take_event() {
  ibv_cq* queue = nullptr;
  void* context = nullptr;
  check(ibv_get_cq_event(completion_channel_, &queue, &context) == 0, "no completion event");
  // Acknowledging takes a lock.
  if (++unacknowledged_events_ == events_an_acknowledgement) {
    ibv_ack_cq_events(queue, events_an_acknowledgement);
    unacknowledged_events_ = 0;
  }
}

}  // namespace bench
