#include "verbs/cm_id.hpp"

#include <atomic>
#include <boost/endian/conversion.hpp>
#include <tuple>

#include "verbs/blocking_pool.hpp"
#include "verbs/descriptor_limit.hpp"
#include "verbs/device_context.hpp"
#include "verbs/failure.hpp"
#include "verbs/rdma_core.hpp"
#include "verbs/sigpipe_guard.hpp"

namespace asio_rdma::verbs {
namespace {

void* next_serial() noexcept {
  static std::atomic<std::uintptr_t> count{0};
  return reinterpret_cast<void*>(++count);  // NOLINT(performance-no-int-to-ptr)
}

rdma_conn_param to_native(const HandshakeParameters& parameters) noexcept {
  rdma_conn_param native{};
  if (!parameters.private_data.empty()) {
    native.private_data = parameters.private_data.data();
    native.private_data_len = static_cast<std::uint8_t>(parameters.private_data.size());
  }
  native.responder_resources = parameters.responder_resources;
  native.initiator_depth = parameters.initiator_depth;
  native.retry_count = parameters.retry_count;
  native.rnr_retry_count = parameters.rnr_retry_count;
  native.qp_num = parameters.queue_pair_number;
  return native;
}

/// Every call that reaches the kernel goes through here.
template <class Function, class... Arguments>
void call(std::string_view name, Function function, Arguments... arguments) {
  refuse_in_forked_child();
  const int result = function(arguments...);
  if (result != 0) fail_call(name, true_reason(reason_for(result)));
}

/// For the calls that send something to the peer.
template <class Function, class... Arguments>
void call_peer(std::string_view name, Function function, rdma_cm_id* id, Arguments... arguments) {
  const SigpipeGuard guard(id->verbs != nullptr &&
                           id->verbs->device->transport_type == IBV_TRANSPORT_IWARP);
  call(name, function, id, arguments...);
}

sockaddr* as_argument(const sockaddr* address) noexcept { return const_cast<sockaddr*>(address); }

}  // namespace

CmId::CmId(std::shared_ptr<EventChannel> channel, rdma_port_space port_space)
    : channel_(std::move(channel)) {
  channel_->origin().note_use();
  rdma_cm_id* id = nullptr;
  call("rdma_create_id", core().rdma_create_id, channel_->get(), &id, next_serial(), port_space);
  id_.reset(id);
}

CmId::CmId(std::shared_ptr<EventChannel> channel, rdma_cm_id* id) noexcept
    : channel_(std::move(channel)), id_(id), has_peer_(true) {
  id_->context = next_serial();
}

CmId::~CmId() {
  DeviceContext::note_end_of(*this);
  if (!has_peer_ || in_forked_child()) return;
  // Without a thread or memory to be had, the id is destroyed here after all.
  failure_of([&] {
    // The ids have a share of the threads to themselves, so they hold up no handshake.
    BlockingPool::instance().submit("rdma_destroy_id", [channel = channel_, id = get()] {
      const bool device_is_removed = channel->has_seen_removal_of(id->verbs);
      DestroyWith<&RdmaCore::rdma_destroy_id>()(id);
      if (device_is_removed) DeviceContext::forget_removed();
    });
    std::ignore = id_.release();
    if (CallObserver* const observer = Observing::observer()) {
      observer->on_call("rdma_destroy_id", {}, 0, "left to another thread, since it may wait");
    }
  });
}

std::uint64_t CmId::serial_of(const rdma_cm_id& id) noexcept {
  return reinterpret_cast<std::uintptr_t>(id.context);
}

std::uint16_t CmId::partition() const noexcept {
  return boost::endian::big_to_native(id_->route.addr.addr.ibaddr.pkey) & 0x7fff;
}

const sockaddr& CmId::local_address() const noexcept { return *rdma_get_local_addr(get()); }

const sockaddr& CmId::remote_address() const noexcept { return *rdma_get_peer_addr(get()); }

void CmId::set_type_of_service(std::uint8_t value) {
  call("rdma_set_option", core().rdma_set_option, get(), RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, &value,
       sizeof value);
}

void CmId::set_ack_timeout(std::uint8_t exponent) {
  call("rdma_set_option", core().rdma_set_option, get(), RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT,
       &exponent, sizeof exponent);
}

void CmId::set_one_family_only() {
  int enabled = 1;
  call("rdma_set_option", core().rdma_set_option, get(), RDMA_OPTION_ID, RDMA_OPTION_ID_AFONLY,
       &enabled, sizeof enabled);
}

void CmId::bind(const sockaddr& address) {
  call("rdma_bind_addr", core().rdma_bind_addr, get(), as_argument(&address));
}

void CmId::listen(int backlog) { call("rdma_listen", core().rdma_listen, get(), backlog); }

void CmId::resolve_address(const sockaddr* source, const sockaddr& destination,
                           std::chrono::milliseconds timeout) {
  call("rdma_resolve_addr", core().rdma_resolve_addr, get(), as_argument(source),
       as_argument(&destination), static_cast<int>(timeout.count()));
}

void CmId::resolve_route(std::chrono::milliseconds timeout) {
  call("rdma_resolve_route", core().rdma_resolve_route, get(), static_cast<int>(timeout.count()));
}

void CmId::connect(const HandshakeParameters& parameters) {
  rdma_conn_param native = to_native(parameters);
  has_peer_ = true;
  call_peer("rdma_connect", core().rdma_connect, get(), &native);
}

void CmId::accept(const HandshakeParameters& parameters) {
  rdma_conn_param native = to_native(parameters);
  call_peer("rdma_accept", core().rdma_accept, get(), &native);
}

void CmId::reject(std::string_view private_data) {
  call_peer("rdma_reject", core().rdma_reject, get(), private_data.data(),
            static_cast<std::uint8_t>(private_data.size()));
}

void CmId::notify_established() noexcept {
  // It fails with EISCONN if the message has come after all.
  core().rdma_notify(get(), IBV_EVENT_COMM_EST);
}

void CmId::disconnect() { call_peer("rdma_disconnect", core().rdma_disconnect, get()); }

bool CmId::request_is_stale() const noexcept {
  ibv_qp_attr attributes{};
  attributes.qp_state = IBV_QPS_INIT;
  int mask = 0;
  return !in_forked_child() && core().rdma_init_qp_attr(get(), &attributes, &mask) != 0;
}

void CmId::migrate(std::shared_ptr<EventChannel> channel) {
  call("rdma_migrate_id", core().rdma_migrate_id, get(), channel->get());
  channel_ = std::move(channel);
}

void CmId::detach_queue_pair() noexcept {
  if (in_forked_child()) return;
  const auto paused = channel_->pause();
  id_->qp = nullptr;
}

}  // namespace asio_rdma::verbs
