// A client's rdma_cm calls, in the order in which they are made. In terms of sockets:
//
//   rdma_create_event_channel   once for each context
//   rdma_create_id       socket()
//   rdma_resolve_addr    connect(), part 1: the interface and device    -> ADDR_RESOLVED
//   rdma_set_option      setsockopt(), for a type of service or an ACK timeout
//   rdma_resolve_route   connect(), part 2: the path                    -> ROUTE_RESOLVED
//   rdma_create_qp       the socket's buffers, which here are the program's
//   ibv_post_recv
//   rdma_connect         connect(), part 3: the SYN                     -> ESTABLISHED
//   rdma_disconnect      shutdown(), in connection/reliable_connection.cpp
//   rdma_destroy_id      close(), which also ends a handshake that has failed
//
// Each arrow is an event on the context's channel. `create_queue_pair`, in handshake.cpp, also
// provides the completion queue, the protection domain and the registered receive buffers.

#include "setup/client_handshake.hpp"

#include "cm/cm_failures.hpp"
#include "cm/server_addresses.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "device/device_facts.hpp"

namespace asio_rdma::detail {

ClientHandshake::ClientHandshake(Engine& engine, Goal goal, const Endpoint& source,
                                 const Endpoint& server)
    : Handshake(engine, Role::client, State::resolving_address), goal_(goal), source_(source) {
  info_.remote = server;
  if (source.address().is_unspecified()) source_ = {server.protocol(), source.port()};
}

void ClientHandshake::resolve_address() try {
  give_back();  // An id is good for one request, so a second try starts here too.
  state_ = State::resolving_address;
  std::shared_ptr<verbs::CmId> created;
  tracer_.call("rdma_create_id",
               [&] { created = std::make_shared<verbs::CmId>(engine_.cm_events().channel()); });
  adopt(std::move(created));

  const bool is_any = source_.address().is_unspecified() && source_.port() == 0;
  const sockaddr* const source = is_any ? nullptr : source_.data();
  tracer_.call(
      "rdma_resolve_addr",
      [&] { id().resolve_address(source, *info_.remote.data(), resolve_step_timeout); },
      [&] { return to_string(info_.remote); });
} catch (...) {
  on_failed_call(verbs::current_failure());
}

void ClientHandshake::on_event(const verbs::CmEvent& event) {
  switch (event.type) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      if (state_ != State::resolving_address) return;
      // Only now is the device known, and with it where queues and memory must be made.
      state_ = State::resolving_route;
      return open_device([this] { resolve_route(); });

    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      if (state_ != State::resolving_route) return;
      state_ = State::undecided;
      return goal_ == Goal::route ? report() : connect();

    case RDMA_CM_EVENT_ESTABLISHED:
      if (state_ == State::connecting) take_reply(event);
      return;

    default:
      return on_error_event(event);
  }
}

void ClientHandshake::resolve_route() {
  info_.device = detail::describe(*device());
  info_.local = to_endpoint(id().local_address());
  add_scope(scope_of(info_.remote.address()));
  add_scope(parts_->interface);

  // The path fixes both options, so they come first.
  set_type_of_service(id(), plan_.options.tuning, tracer_);
  set_ack_timeout(id(), plan_.options.tuning, tracer_);
  tracer_.call(
      "rdma_resolve_route", [&] { id().resolve_route(resolve_step_timeout); },
      [&] { return "from " + to_string(info_.local) + " on " + info_.device.name(); });
}

void ClientHandshake::connect() {
  state_ = State::connecting;
  goal_ = Goal::connection;
  // Receives go first: the peer may send the moment it accepts.
  create_queue_pair([this] {
    call_peer([request = own_parameters()](Parts& parts) {
      parts.tracer.call(
          "rdma_connect", [&] { parts.id->connect(request); }, [&] { return describe(request); });
    });
  });
}

void ClientHandshake::take_reply(const verbs::CmEvent& reply) {
  info_.peer_private_data = reply.private_data;
  Parts& parts = *parts_;
  // librdmacm has moved the queue pair through RTR while it fetched the server's reply.
  tracer_.state(*parts.queues->queue_pair());
  parts.read_depth = behaviour().may_swap_read_depths
                         ? std::min(reply.initiator_depth, reply.responder_resources)
                         : reply.initiator_depth;
  if (!behaviour().exchanges_read_depths) {
    parts.read_depth = own_parameters().initiator_depth;
  }
  if (behaviour().overlooks_early_data) {
    if (may_read_at_once()) {
      accept_wait_.emplace(*parts.queues, tracer_, [this] { establish(); });
      return;
    }
    parts.server_may_be_accepting = true;
  }
  establish();
}

// An empty READ must not find the server transmitting, as a `Connection`'s may be. A hello that is
// wrong is reported later.
bool ClientHandshake::may_read_at_once() const {
  bool is_silent = false;
  if (plan_.protocol) {
    failure_of([&] {
      is_silent = !plan_.protocol->server_may_send_first(info_.peer_private_data, behaviour());
    });
  }
  return is_silent && parts_->read_depth != 0;
}

void ClientHandshake::on_established() {
  // A peer that disconnects before its reply is seen has sent no hello.
  if (plan_.protocol) plan_.protocol->check_hello(info_.peer_private_data, behaviour());
  report();
}

void ClientHandshake::on_error_event(const verbs::CmEvent& event) {
  if (is_stale_rejection(event) && !std::exchange(has_retried_stale_, true)) {
    return resolve_address();
  }
  if (event.type == RDMA_CM_EVENT_REJECTED) info_.peer_private_data = event.private_data;
  const verbs::Behaviour known = state_ == State::connecting ? behaviour() : verbs::Behaviour();
  const auto failure = explain_client_event(event, info_.remote, known);
  if (failure) fail(plan_.protocol ? with_reason(*failure, info_.peer_private_data) : *failure);
}

void ClientHandshake::on_failed_call(const Failure& failure) {
  constexpr int max_source_ports = 16;
  const int number = failure.system_number();
  if (waits_for_memory(failure)) return;
  if (number == EADDRINUSE || number == EADDRNOTAVAIL) {
    if (source_.port() != 0) {
      return fail(
          Failure(asio::error::address_in_use, "cannot connect from " + to_string(source_)));
    }
    // iWARP's TCP connect has found the port that rdma_cm picked in use.
    if (state_ == State::connecting && ++source_ports_tried_ < max_source_ports) {
      return resolve_address();
    }
  }
  if (failure.code() == error::no_device || failure.code() == error::no_rdma_core ||
      number == EMFILE)
    return fail(failure);
  if ((number == EADDRNOTAVAIL || number == ENODEV) && !source_.address().is_unspecified()) {
    return fail(
        Failure(error::address_not_rdma, "cannot connect from " + source_.address().to_string()));
  }
  fail(explain_client_errno(number, info_.remote).value_or(failure));
}

Failure ClientHandshake::explain_timeout(Clock::duration limit) const {
  const bool shares_ports_with_tcp =
      state_ == State::connecting && !behaviour().has_infiniband_handshake;
  return {asio::error::timed_out,
          "no answer from " + to_string(info_.remote) + " within " + to_string(limit) +
              " (connect_timeout); its host may be down, or its program not accepting" +
              (shares_ports_with_tcp ? ", or a TCP service may have that port" : "")};
}

}  // namespace asio_rdma::detail
