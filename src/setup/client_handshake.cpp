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
// Each arrow is an event on the context's channel. Before rdma_create_qp, attempt.cpp provides the
// completion queue, the protection domain and the registered receive buffers.

#include "setup/client_handshake.hpp"

#include "cm/cm_failures.hpp"
#include "cm/server_addresses.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "device/device_facts.hpp"

namespace asio_rdma::detail {

ClientHandshake::ClientHandshake(Engine& engine, const asio::ip::address& source,
                                 const Endpoint& server)
    : Handshake(engine, State::idle), source_(source) {
  info_.remote = server;
}

void ClientHandshake::resolve(SetupPlan plan, Clock::duration limit, Report report) {
  begin(Input::resolve, std::move(plan), limit, std::move(report));
}

void ClientHandshake::proceed(SetupPlan plan, Clock::duration limit, Report report) {
  begin(Input::connect, std::move(plan), limit, std::move(report));
}

void ClientHandshake::perform(Action action) {
  if (action == Action::resolve_address) return resolve_address();
  if (action == Action::resolve_route) return attempt_->open_device([this] { resolve_route(); });
  if (action == Action::post_receives_and_connect) return create_queue_pair();
  // A peer that disconnects before its reply is seen has sent no hello.
  if (action != Action::report_route && plan_.protocol) {
    plan_.protocol->check_hello(info_.peer_private_data, attempt_->behaviour());
  }
  report();
}

void ClientHandshake::resolve_address() {
  attempt_.reset();
  std::shared_ptr<verbs::CmId> id;
  tracer_.call("rdma_create_id",
               [&] { id = std::make_shared<verbs::CmId>(engine_.cm_events().channel()); });
  Attempt::Owner& owner = *this;
  attempt_.emplace(engine_, owner, tracer_, std::move(id), Role::client);

  const Endpoint from(source_, 0);
  tracer_.call(
      "rdma_resolve_addr",
      [&] {
        attempt_->id().resolve_address(source_.is_unspecified() ? nullptr : from.data(),
                                       *info_.remote.data(), resolve_step_timeout);
      },
      [&] { return to_string(info_.remote); });
}

void ClientHandshake::resolve_route() {
  verbs::CmId& id = attempt_->id();
  info_.device = detail::describe(*device());
  info_.local = to_endpoint(id.local_address());
  add_scope(scope_of(info_.remote.address()));
  add_scope(attempt_->parts().interface);

  // The path fixes both options, so they come first.
  set_type_of_service(id, plan_.options.tuning, tracer_);
  set_ack_timeout(id, plan_.options.tuning, tracer_);
  tracer_.call(
      "rdma_resolve_route", [&] { id.resolve_route(resolve_step_timeout); },
      [&] { return "from " + to_string(info_.local) + " on " + info_.device.name(); });
}

void ClientHandshake::create_queue_pair() {
  // A route may have been given other options since it was found.
  set_ack_timeout(attempt_->id(), plan_.options.tuning, tracer_);
  const auto calls = [](Attempt::Parts& parts) {
    parts.tracer.call(
        "rdma_create_qp", [&] { parts.queues->create_queue_pair(parts.id); },
        [&] { return parts.queues->queue_pair()->describe(); });
    parts.tracer.state(*parts.queues->queue_pair());
    // Receives go first: the peer may send the moment it accepts.
    if (parts.queues->shares_receives()) return;
    parts.tracer.call(
        "ibv_post_recv", [&] { parts.queues->post_receives(); },
        [&] { return describe_receives(parts); });
  };
  attempt_->make_queues(plan_, calls, [this] { send_request(); });
}

void ClientHandshake::send_request() {
  const auto call = [request = parameters_of(attempt_->parts())](Attempt::Parts& parts) {
    parts.tracer.call(
        "rdma_connect", [&] { parts.id->connect(request); }, [&] { return describe(request); });
  };
  attempt_->call_peer(info_.remote, call, [] {});
}

void ClientHandshake::take_reply(const verbs::CmEvent& reply) {
  info_.peer_private_data = reply.private_data;
  Attempt::Parts& parts = attempt_->parts();
  // librdmacm has moved the queue pair through RTR while it fetched the server's reply.
  tracer_.state(*parts.queues->queue_pair());
  parts.read_depth = attempt_->behaviour().may_swap_read_depths
                         ? std::min(reply.initiator_depth, reply.responder_resources)
                         : reply.initiator_depth;
  if (!attempt_->behaviour().exchanges_read_depths) {
    parts.read_depth = parameters_of(parts).initiator_depth;
  }
  if (attempt_->behaviour().overlooks_early_data) {
    if (may_read_at_once()) {
      return attempt_->await_servers_accept([this] { step(Input::established); });
    }
    parts.server_may_be_accepting = true;
  }
  step(Input::established);
}

// An empty READ must not find the server transmitting, as a `Connection`'s may be. A hello that is
// wrong is reported later.
bool ClientHandshake::may_read_at_once() const {
  bool is_silent = false;
  if (plan_.protocol) {
    failure_of([&] {
      is_silent =
          !plan_.protocol->server_may_send_first(info_.peer_private_data, attempt_->behaviour());
    });
  }
  return is_silent && attempt_->parts().read_depth != 0;
}

void ClientHandshake::on_event(verbs::CmEvent event) {
  if (event.type != RDMA_CM_EVENT_ADDR_CHANGE) attempt_->note_answer();
  if (handle_common_event(event)) return;
  if (event.type == RDMA_CM_EVENT_ADDR_RESOLVED) return step(Input::address_resolved);
  if (event.type == RDMA_CM_EVENT_ROUTE_RESOLVED) return step(Input::route_resolved);
  if (event.type == RDMA_CM_EVENT_ESTABLISHED) return take_reply(event);

  if (is_stale_rejection(event) && machine_.may_retry_stale()) return step(Input::stale);
  if (event.type == RDMA_CM_EVENT_REJECTED) info_.peer_private_data = event.private_data;
  const verbs::Behaviour behaviour =
      machine_.state() == State::connecting ? attempt_->behaviour() : verbs::Behaviour();
  const auto failure = explain_client_event(event, info_.remote, behaviour);
  if (failure) fail(plan_.protocol ? with_reason(*failure, info_.peer_private_data) : *failure);
}

void ClientHandshake::on_failed_call(const Failure& failure) {
  const int number = failure.system_number();
  if (machine_.state() == State::connecting && (number == EADDRINUSE || number == EADDRNOTAVAIL) &&
      machine_.may_try_another_port()) {
    return step(Input::source_port_taken);
  }
  if (failure.code() == error::no_device || number == EMFILE) return fail(failure);
  if ((number == EADDRNOTAVAIL || number == ENODEV) && !source_.is_unspecified()) {
    return fail(Failure(error::address_not_rdma, "cannot connect from " + source_.to_string()));
  }
  fail(explain_client_errno(number, info_.remote).value_or(failure));
}

Failure ClientHandshake::explain_timeout(Clock::duration limit) const {
  const bool shares_ports_with_tcp =
      machine_.state() == State::connecting && !attempt_->behaviour().has_infiniband_handshake;
  return {asio::error::timed_out,
          "no answer from " + to_string(info_.remote) + " within " + to_string(limit) +
              " (connect_timeout); its host may be down, or its program not accepting" +
              (shares_ports_with_tcp ? ", or a TCP service may have that port" : "")};
}

}  // namespace asio_rdma::detail
