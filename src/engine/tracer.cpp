#include "engine/tracer.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>

#include "engine/engine.hpp"

namespace asio_rdma {
namespace {

struct Purpose {
  std::string_view step;
  std::string_view why;
};

constexpr std::array purposes{
    Purpose{"rdma_create_id", "rdma_cm's counterpart of a socket"},
    Purpose{"rdma_set_option", "change one of the defaults"},
    Purpose{"rdma_bind_addr", "claim the address and port"},
    Purpose{"rdma_listen", "wait for clients' requests"},
    Purpose{"rdma_resolve_addr", "find the device that leads to the server"},
    Purpose{"rdma_resolve_route", "find the path through the fabric"},
    Purpose{"rdma_create_qp", "make the send and receive queues"},
    Purpose{"ibv_create_qp", "make the send and receive queues"},
    Purpose{"ibv_post_recv", "be ready before the peer can send"},
    Purpose{"rdma_connect", "send the request"},
    Purpose{"rdma_accept", "send the reply"},
    Purpose{"rdma_reject", "turn the client away"},
    Purpose{"rdma_notify", "data overtook the handshake's last message"},
    Purpose{"rdma_migrate_id", "hand the id to the context that serves it"},
    Purpose{"ibv_modify_qp", "change the queue pair's state or settings"},
    Purpose{"rdma_disconnect", "stop the queues, and tell or answer the peer"},
    Purpose{"rdma_destroy_qp", "the adapter lets go of all buffers"},
    Purpose{"ibv_destroy_qp", "the adapter lets go of all buffers"},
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
    Purpose{"ERR", "no request is carried out any more"},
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

}  // namespace

std::string to_string(const TraceEvent& event) {
  constexpr std::array<std::string_view, 3> kinds{"call  ", "event ", "state "};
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

void set_trace(const IoExecutor& io, TraceCallback callback) {
  const std::shared_ptr<Engine> engine = Engine::of(io.executor);
  const Lock lock = engine->lock();
  engine->trace().swap(callback);
}

TraceCallback trace_from_environment() {
  const char* setting = std::getenv("ASIO_RDMA_TRACE");  // NOLINT(concurrency-mt-unsafe)
  if (setting == nullptr || *setting == '\0' || std::string_view(setting) == "0") return nullptr;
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
    last_step_ = event.time;
    if (is_on()) (*callback_)(event);
  }
}

void Tracer::note_call(std::string_view name, std::string_view detail) {
  if (is_on()) report_call(name, never, 0, std::string(detail));
}

void Tracer::event(const verbs::CmEvent& event) {
  if (!is_on()) return;
  const std::size_t size = event.private_data.size();
  report(TraceEvent::Kind::event, verbs::name_of(event.type), last_step_, event.status,
         size == 0 ? "" : std::to_string(size) + " bytes of private data");
}

void Tracer::state(std::string_view name) {
  if (is_on()) report(TraceEvent::Kind::state, name, never, 0, {});
}

void Tracer::report_call(std::string_view name, Clock::time_point start, int status,
                         std::string detail) {
  report(TraceEvent::Kind::call, name, start, status, std::move(detail));
}

void Tracer::report(TraceEvent::Kind kind, std::string_view name, Clock::time_point start,
                    int status, std::string detail) {
  last_step_ = Clock::now();
  TraceEvent event{
      .kind = kind,
      .id = id_,
      .name = name,
      .detail = std::move(detail),
      .purpose = purpose_of(name),
      .status = status,
      .time = last_step_,
      .duration = last_step_ - std::min(start, last_step_),
  };
  collects_ ? collected_.push_back(std::move(event)) : (*callback_)(event);
}

}  // namespace detail
}  // namespace asio_rdma
