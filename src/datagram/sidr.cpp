#include "datagram/sidr.hpp"

#include "cm/cm_failures.hpp"
#include "cm/server_addresses.hpp"
#include "datagram/datagram_state.hpp"
#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

// In the answer to a look-up, a positive status is the peer's word.
constexpr int no_such_service = 1;
constexpr int sidr_rejected = 2;

}  // namespace

Sidr::Sidr(DatagramState& socket, Operation& operation)
    : socket_(socket), operation_(operation), tracer_(socket.engine()), deadline_([this] {
        give_up(verbs::explained([this] {
          return Failure(asio::error::timed_out, "no answer from " + to_string(remote()) +
                                                     " within " + to_string(limit_) +
                                                     " (resolve_timeout)");
        }));
      }) {}

void Sidr::start(const asio::ip::address& source, const Endpoint& remote, Clock::duration limit) {
  source_ = source;
  limit_ = limit;
  addresses_ = {remote};
  socket_.engine().deadlines().set(deadline_, expiry(Clock::now(), limit));
  const auto found = std::make_shared<std::vector<Endpoint>>();
  const auto find = [found, remote, source] { *found = candidates({remote}, source); };
  const auto go_on = [this, found](const std::optional<Failure>& failure) {
    if (failure) return give_up(*failure);
    addresses_ = std::move(*found);
    try_next_address();
  };
  if (!is_this_machine(remote)) return go_on(failure_of(find));
  const auto failure =
      failure_of([&] { call_.start(socket_.engine(), BlockingPool::this_machine, find, go_on); });
  if (failure) give_up(*failure);
}

void Sidr::try_next_address() {
  release_id();
  ++tried_;
  try {
    CmEvents& events = socket_.engine().cm_events();
    tracer_.call("rdma_create_id",
                 [&] { id_ = std::make_shared<verbs::CmId>(events.channel(), RDMA_PS_UDP); });
    events.subscribe(*id_, *this);
    const Endpoint from(source_, 0);
    const sockaddr* const source = source_.is_unspecified() ? nullptr : from.data();
    tracer_.call(
        "rdma_resolve_addr",
        [&] { id_->resolve_address(source, *remote().data(), resolve_step_timeout); },
        [&] { return to_string(remote()); });
  } catch (const Failure& failure) {
    on_failure(failure);
  } catch (const std::bad_alloc&) {
    give_up(verbs::out_of_memory());
  }
}

void Sidr::on_cm_event(verbs::CmEvent event) {
  tracer_.event(event);
  try {
    step(event);
  } catch (const Failure& failure) {
    on_failure(failure);
  } catch (const std::bad_alloc&) {
    give_up(verbs::out_of_memory());
  }
}

void Sidr::step(const verbs::CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      return socket_.with_device_of(id_, call_, [this](const std::optional<Failure>& failure) {
        if (const auto thrown = failure ? failure : failure_of([this] { resolve_route(); })) {
          on_failure(*thrown);
        }
      });
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      return tracer_.call("rdma_connect", [&] { id_->connect({}); });
    case RDMA_CM_EVENT_ESTABLISHED: {
      DatagramPort& port = socket_.port_for(*id_);
      PeerPath path{.port = port.id().serial(),
                    .lid = event.path.dlid,
                    .queue_pair_number = event.queue_pair_number,
                    .queue_key = event.queue_key,
                    .route = event.path,
                    .interface = port.interface()};
      if (event.path.is_global != 0) {
        std::copy_n(std::begin(event.path.grh.dgid.raw), path.gid.size(), path.gid.begin());
      }
      // A program resolves again when a peer has fallen silent, perhaps at a new link address.
      port.address_handles().forget(path);
      operation_.result = to_peer(path);
      return finish({});
    }
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      return give_up(device_removed("the device of a look-up"));
    default:
      break;
  }
  if (event.type == RDMA_CM_EVENT_UNREACHABLE &&
      (event.status == no_such_service || event.status == sidr_rejected)) {
    // The kernel rejects by itself where the port's socket is bound to another address.
    throw Failure(asio::error::connection_refused,
                  "no datagram socket serves " + to_string(remote()));
  }
  if (const auto failure = explain_client_event(event, remote())) throw Failure(*failure);
}

void Sidr::resolve_route() {
  socket_.port_for(*id_);
  tracer_.call("rdma_resolve_route", [&] { id_->resolve_route(resolve_step_timeout); });
}

void Sidr::on_failure(const Failure& failure) {
  if (tried_ < addresses_.size() && failure.code() == asio::error::connection_refused) {
    return try_next_address();
  }
  const Failure explained =
      explain_client_errno(failure.system_number(), remote()).value_or(failure);
  if (explained.code() != error::address_not_rdma) return give_up(explained);
  release_id();
  const auto thrown = failure_of([&] {
    call_.start(
        socket_.engine(), BlockingPool::this_machine,
        [figures = explained.figures()] { throw not_rdma(figures); },
        [this](const std::optional<Failure>& listed) { give_up(*listed); });
  });
  if (thrown) give_up(explained);
}

void Sidr::give_up(const Failure& failure) {
  socket_.latest_failure() = failure;
  finish(failure.code());
}

void Sidr::finish(error_code error) {
  call_.abandon();
  deadline_.clear();
  release_id();
  socket_.complete(operation_, error);
  socket_.forget(operation_);
}

void Sidr::release_id() noexcept {
  if (!id_) return;
  socket_.engine().cm_events().unsubscribe(*id_);
  const verbs::Observing scope = tracer_.observe();
  id_.reset();
}

}  // namespace asio_rdma::detail
