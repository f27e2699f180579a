#include "engine/tracer.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "engine/engine.hpp"

namespace asio_rdma {
namespace {

struct Purpose {
  std::string_view step;
  std::string_view why;
};

constexpr std::array purposes{
    Purpose{"rdma_create_event_channel", "where all of the context's events come"},
    Purpose{"rdma_create_id", "rdma_cm's counterpart of a socket"},
    Purpose{"rdma_set_option", "change one of the defaults"},
    Purpose{"rdma_bind_addr", "claim the address and port"},
    Purpose{"rdma_listen", "wait for clients' requests"},
    Purpose{"rdma_resolve_addr", "find the device that leads to the server"},
    Purpose{"rdma_resolve_route", "find the path through the fabric"},
    Purpose{"ibv_create_comp_channel", "the descriptor that completions wake"},
    Purpose{"ibv_create_cq", "where finished work requests are reported"},
    Purpose{"ibv_req_notify_cq", "ask to be woken for the next completion"},
    Purpose{"ibv_alloc_pd", "the domain in which keys are valid"},
    Purpose{"ibv_reg_mr", "pin memory, and get its keys"},
    Purpose{"ibv_create_srq", "one receive queue for many connections"},
    Purpose{"ibv_post_srq_recv", "be ready before any peer can send"},
    Purpose{"rdma_create_qp", "make the send and receive queues"},
    Purpose{"ibv_create_qp", "make the send and receive queues"},
    Purpose{"ibv_post_recv", "be ready before the peer can send"},
    Purpose{"ibv_post_send", "hand the adapter a work request"},
    Purpose{"rdma_connect", "send the request"},
    Purpose{"rdma_accept", "send the reply"},
    Purpose{"rdma_reject", "turn the client away"},
    Purpose{"rdma_notify", "data overtook the handshake's last message"},
    Purpose{"rdma_migrate_id", "hand the id to the context that serves it"},
    Purpose{"ibv_modify_qp", "change the queue pair's state or settings"},
    Purpose{"rdma_disconnect", "stop the queues, and tell or answer the peer"},
    Purpose{"ibv_destroy_qp", "the adapter lets go of all buffers"},
    Purpose{"ibv_destroy_srq", "its last connection has gone"},
    Purpose{"ibv_destroy_cq", "its last queue pair has gone"},
    Purpose{"ibv_destroy_comp_channel", "its last completion queue has gone"},
    Purpose{"ibv_dereg_mr", "unpin memory; its keys are void"},
    Purpose{"ibv_dealloc_pd", "its last region and queue pair have gone"},
    Purpose{"rdma_destroy_id", "release the port and the device"},
    Purpose{"RDMA_CM_EVENT_ADDR_RESOLVED", "the device is known"},
    Purpose{"RDMA_CM_EVENT_ADDR_ERROR", "no device leads there"},
    Purpose{"RDMA_CM_EVENT_ROUTE_RESOLVED", "the path is known; nothing is sent yet"},
    Purpose{"RDMA_CM_EVENT_ROUTE_ERROR", "the fabric has no path"},
    Purpose{"RDMA_CM_EVENT_CONNECT_REQUEST", "a client asks, on a new id"},
    Purpose{"RDMA_CM_EVENT_CONNECT_ERROR", "the handshake broke off"},
    Purpose{"RDMA_CM_EVENT_UNREACHABLE", "the peer did not answer"},
    Purpose{"RDMA_CM_EVENT_REJECTED", "nobody listens, or the peer said no"},
    Purpose{"RDMA_CM_EVENT_ESTABLISHED", "both ends are ready"},
    Purpose{"RDMA_CM_EVENT_DISCONNECTED", "the peer has left"},
    Purpose{"RDMA_CM_EVENT_DEVICE_REMOVAL", "the device is going away"},
    Purpose{"RDMA_CM_EVENT_ADDR_CHANGE", "a bond failed over; a listener follows its address"},
    Purpose{"RDMA_CM_EVENT_TIMEWAIT_EXIT", "no packet of it is in flight any more"},
    Purpose{"fallback to TCP", "RDMA was preferred, and cannot be had"},
    Purpose{"RESET", "just made; it can do nothing yet"},
    Purpose{"INIT", "receives may be posted"},
    Purpose{"RTR", "ready to receive: it knows the peer"},
    Purpose{"RTS", "ready to send"},
    Purpose{"SQD", "the send queue drains; on iWARP, TCP is closing"},
    Purpose{"SQE", "a send has failed; on iWARP, the connection is ending"},
    Purpose{"ERR", "no work request is carried out any more"},
    Purpose{"IBV_WC_SEND", "this send, and all before it, are done"},
    Purpose{"IBV_WC_RDMA_WRITE", "this write, and all before it, are done"},
    Purpose{"IBV_WC_RDMA_READ", "the peer's bytes are here"},
    Purpose{"IBV_WC_COMP_SWAP", "the earlier value is here"},
    Purpose{"IBV_WC_FETCH_ADD", "the earlier value is here"},
    Purpose{"IBV_WC_RECV", "a message has filled a receive"},
    Purpose{"IBV_WC_RECV_RDMA_WITH_IMM", "the peer's write has taken a receive"},
    Purpose{"ibv_wc", "a work request has failed, or was flushed"},
};

std::string_view purpose_of(std::string_view step) noexcept {
  const auto* found = std::find_if(purposes.begin(), purposes.end(),
                                   [&](const Purpose& purpose) { return purpose.step == step; });
  return found == purposes.end() ? std::string_view() : found->why;
}

std::string padded(std::string text, std::size_t width) {
  text.resize(std::max(text.size(), width), ' ');
  return text;
}

std::string parameters_in(const verbs::CmEvent& event) {
  const bool has_depths = event.responder_resources != 0 || event.initiator_depth != 0;
  if (event.private_data.empty() && !has_depths) return {};
  std::string text = "private_data_len " + std::to_string(event.private_data.size());
  if (!has_depths) return text;
  return text + ", responder_resources " + std::to_string(event.responder_resources) +
         ", initiator_depth " + std::to_string(event.initiator_depth);
}

std::string_view trace_variable() noexcept {
  const char* setting = std::getenv("ASIO_RDMA_TRACE");  // NOLINT(concurrency-mt-unsafe)
  return setting != nullptr ? setting : "";
}

struct ChosenTraceLevel {
  TraceLevel level =
      trace_variable() == "transfers" ? TraceLevel::transfers : TraceLevel::connections;
};

}  // namespace

std::string to_string(const TraceEvent& event) {
  constexpr std::array<std::string_view, 4> kinds{"call  ", "event ", "state ", "wc    "};
  std::string line = padded("#" + std::to_string(event.id) + " ", 3);
  line += kinds[static_cast<std::size_t>(event.kind)];
  line += padded(std::string(event.name), 30);
  line += padded(event.duration.count() == 0 ? "" : detail::to_string(event.duration), 9);
  line += event.purpose;
  if (event.status != 0) line += " [status " + std::to_string(event.status) + "]";
  if (!event.detail.empty()) line += " (" + event.detail + ")";
  return line;
}

namespace detail {

void set_trace(const IoExecutor& io, TraceCallback callback, TraceLevel level) {
  const std::shared_ptr<Engine> engine = engine_of(io.executor);
  const Lock lock = engine->lock();
  engine->local<ChosenTraceLevel>().level = level;
  engine->trace().swap(callback);
}

TraceCallback trace_from_environment() {
  if (trace_variable().empty() || trace_variable() == "0") return nullptr;
  return [](const TraceEvent& event) {
    static_cast<void>(std::fprintf(stderr, "asio_rdma: %s\n", to_string(event).c_str()));
  };
}

Tracer::Tracer(Engine& engine) noexcept : callback_(&engine.trace()) {
  static std::atomic<std::uint64_t> count{0};
  id_ = ++count;
}

Tracer::Tracer(Engine& engine, const Tracer& earlier) noexcept
    : callback_(&engine.trace()), id_(earlier.id_), last_step_(earlier.last_step_) {}

Tracer Tracer::for_pool() const noexcept {
  Tracer collector;
  collector.collects_ = is_on();
  collector.id_ = id_;
  return collector;
}

void Tracer::report_collected(Tracer& collector) {
  for (const TraceEvent& event : std::exchange(collector.collected_, {})) {
    if (event.duration.count() != 0) last_step_ = event.time;
    if (is_on()) (*callback_)(event);
  }
}

bool Tracer::wants_transfers(Engine& engine) {
  return engine.trace() && engine.local<ChosenTraceLevel>().level == TraceLevel::transfers;
}

void Tracer::note_later_call(std::string_view name) {
  if (is_on()) on_call(name, {}, 0, "left to another thread, since it may wait");
}

void Tracer::event(const verbs::CmEvent& event) {
  if (!is_on()) return;
  report(TraceEvent::Kind::event, verbs::name_of(event.type), {}, event.status,
         parameters_in(event));
}

void Tracer::state(const verbs::QueuePair& queue_pair) {
  if (!is_on()) return;
  if (const auto state = queue_pair.query_state()) {
    report(TraceEvent::Kind::state, verbs::name_of(*state), {}, 0, {});
  }
}

void Tracer::completion(const ibv_wc& completion) {
  if (!is_on()) return;
  report(TraceEvent::Kind::completion,
         completion.status == IBV_WC_SUCCESS ? verbs::name_of(completion.opcode) : "ibv_wc", {},
         static_cast<int>(completion.status), verbs::describe(completion));
}

void Tracer::on_call(std::string_view name, Clock::duration took, int error, std::string detail) {
  if (is_on()) report(TraceEvent::Kind::call, name, took, error, std::move(detail));
}

void Tracer::report(TraceEvent::Kind kind, std::string_view name, Clock::duration took, int status,
                    std::string detail) {
  TraceEvent event{
      .kind = kind,
      .id = id_,
      .name = name,
      .detail = std::move(detail),
      .purpose = purpose_of(name),
      .status = status,
      .time = Clock::now(),
      .duration = took,
  };
  if (kind == TraceEvent::Kind::event)
    event.duration = event.time - std::min(last_step_, event.time);
  if (kind == TraceEvent::Kind::event || took.count() != 0) last_step_ = event.time;
  collects_ ? collected_.push_back(std::move(event)) : (*callback_)(event);
}

}  // namespace detail
}  // namespace asio_rdma
