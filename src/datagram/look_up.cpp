#include "datagram/look_up.hpp"

#include "cm/cm_failures.hpp"
#include "cm/server_addresses.hpp"
#include "datagram/datagram_state.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

// In the answer to a look-up, a positive status is the peer's word.
constexpr int no_such_service = 1;
constexpr int look_up_rejected = 2;

}  // namespace

LookUp::LookUp(DatagramState& socket, Operation& operation)
    : socket_(socket), operation_(operation), tracer_(socket.engine()), deadline_([this] {
        shared_from_this()->give_up(
            {asio::error::timed_out, "no answer from " + to_string(remote()) + " within " +
                                         to_string(limit_) + " (resolve_timeout)"});
      }) {}

void LookUp::start(const asio::ip::address& source, const Endpoint& remote, Clock::duration limit) {
  source_ = source;
  limit_ = limit;
  try {
    addresses_ = candidates({remote}, source);
  } catch (const Failure& failure) {
    return give_up(failure);
  }
  socket_.engine().deadlines().set(deadline_, expiry(Clock::now(), limit));
  try_next_address();
}

void LookUp::try_next_address() {
  release_id();
  ++tried_;
  try {
    CmEvents& events = socket_.engine().cm_events();
    tracer_.call("rdma_create_id",
                 [&] { id_ = std::make_unique<verbs::CmId>(events.channel(), RDMA_PS_UDP); });
    events.subscribe(*id_, weak_from_this());
    resolve_address(*id_, source_, remote(), tracer_);
  } catch (const Failure& failure) {
    on_failure(failure);
  }
}

void LookUp::on_cm_event(verbs::CmEvent event) {
  tracer_.event(event);
  try {
    step(event);
  } catch (const Failure& failure) {
    on_failure(failure);
  }
}

void LookUp::step(const verbs::CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      socket_.lane_for(*id_);
      return tracer_.call("rdma_resolve_route", [&] { id_->resolve_route(look_up_timeout); });
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return tracer_.call("rdma_connect", [&] { id_->connect({}); });
    case RDMA_CM_EVENT_ESTABLISHED: {
      PeerPath path{.lane = socket_.lane_for(*id_).id().serial(),
                    .lid = event.path.dlid,
                    .queue_pair_number = event.queue_pair_number,
                    .queue_key = event.queue_key,
                    .route = event.path};
      if (event.path.is_global != 0) {
        std::copy_n(std::begin(event.path.grh.dgid.raw), path.gid.size(), path.gid.begin());
      }
      operation_.result = to_peer(path);
      return finish({});
    }
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return give_up(device_removed("the device of a look-up"));
    default:
      break;
  }
  if (event.type == RDMA_CM_EVENT_UNREACHABLE &&
      (event.status == no_such_service || event.status == look_up_rejected)) {
    // The kernel rejects by itself where the port's socket is bound to another address.
    throw Failure(asio::error::connection_refused,
                  "no datagram socket serves " + to_string(remote()));
  }
  if (const auto failure = explain_client_event(event, remote())) throw Failure(*failure);
}

void LookUp::on_failure(const Failure& failure) {
  if (tried_ < addresses_.size() && failure.code() == asio::error::connection_refused) {
    return try_next_address();
  }
  give_up(explain_client_errno(failure.system_number(), remote()).value_or(failure));
}

void LookUp::give_up(const Failure& failure) {
  socket_.latest_failure() = failure;
  finish(failure.code());
}

void LookUp::finish(error_code error) {
  deadline_.clear();
  release_id();
  socket_.complete(operation_, error);
  socket_.forget(*this);
}

void LookUp::release_id() noexcept {
  if (!id_) return;
  socket_.engine().cm_events().unsubscribe(*id_);
  tracer_.call("rdma_destroy_id", [&] { id_.reset(); });
}

}  // namespace asio_rdma::detail
