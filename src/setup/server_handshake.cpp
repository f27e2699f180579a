// A server's rdma_cm calls, in the order in which they are made. In terms of sockets:
//
//   rdma_create_event_channel   once for each context
//   rdma_create_id       socket()
//   rdma_set_option      setsockopt(), for IPv6 alone or a type of service
//   rdma_bind_addr       bind()
//   rdma_listen          listen()                          -> CONNECT_REQUEST, with a new id
//   rdma_set_option      the same for the new id, for an ACK timeout
//   rdma_create_qp       the new socket's buffers, which here are the program's
//   ibv_post_recv
//   rdma_accept          accept(), with the SYN-ACK        -> ESTABLISHED
//   rdma_reject          in its place, the RST
//   rdma_notify          in handshake.cpp, if the client's data overtakes its ACK
//   rdma_migrate_id      in handshake.cpp, if another context serves the connection
//   rdma_disconnect      shutdown(), in connection/reliable_connection.cpp
//   rdma_destroy_id      close(), which also ends a handshake that has failed
//
// Each arrow is an event on the context's channel. `create_queue_pair`, in handshake.cpp, also
// provides the completion queue, the protection domain and the registered receive buffers.

#include "setup/server_handshake.hpp"

#include "cm/cm_failures.hpp"
#include "connection/settings.hpp"
#include "device/addresses.hpp"
#include "device/device_facts.hpp"

namespace asio_rdma::detail {
namespace {

/// What has run out, if anything has.
std::string_view lack_behind(error_code error) noexcept {
  if (error == error::locked_memory_limit) return "locked memory";
  if (error == asio::error::no_descriptors) return "descriptors";
  return error == error::device_limit ? "queues" : "";
}

}  // namespace

std::unique_ptr<verbs::CmId> ServerHandshake::listen(Engine& engine, const Endpoint& local,
                                                     int backlog, const Tuning& tuning,
                                                     Tracer& tracer) {
  std::unique_ptr<verbs::CmId> id;
  tracer.call("rdma_create_id",
              [&] { id = std::make_unique<verbs::CmId>(engine.cm_events().channel()); });
  keep_to_one_family(*id, local, tracer);
  set_type_of_service(*id, tuning, tracer);
  tracer.call(
      "rdma_bind_addr", [&] { id->bind(*local.data()); },
      [&] { return to_string(to_endpoint(id->local_address())); });
  tracer.call("rdma_listen", [&] { id->listen(backlog); });
  return id;
}

ServerHandshake::ServerHandshake(Engine& engine, verbs::CmEvent request)
    : Handshake(engine, Role::server, State::undecided),
      client_responder_resources_(request.responder_resources),
      client_initiator_depth_(request.initiator_depth) {
  tracer_.event(request);
  info_.local = to_endpoint(request.request->local_address());
  info_.remote = to_endpoint(request.request->remote_address());
  info_.peer_private_data = request.private_data;
  adopt(std::move(request.request));
}

void ServerHandshake::open_device(Report report) {
  expect({}, {}, std::move(report));
  if (failure()) return;
  const auto describe_device = [this] {
    info_.device = detail::describe(*device());
    add_scope(parts_->interface);
    this->report();
  };
  if (const auto thrown = failure_of([&] { Handshake::open_device(describe_device); }))
    fail(*thrown);
}

void ServerHandshake::connect() {
  state_ = State::connecting;
  check_hello();
  // Receives go first: the client's data can overtake the handshake's last message.
  create_queue_pair([this] { send_reply(); });
}

void ServerHandshake::check_hello() {
  if (!plan_.protocol) return;
  try {
    plan_.protocol->check_hello(info_.peer_private_data, behaviour());
  } catch (const Failure& failure) {
    hello_was_refused_ = true;
    send_rejection(failure.figures().substr(0, PrivateData::max_reject_size));
    throw;
  }
}

void ServerHandshake::send_reply() {
  on_postponed_ = nullptr;
  if (on_reply_) std::exchange(on_reply_, nullptr)();

  // A request's numbers are already from the server's point of view. It may only lower them.
  verbs::HandshakeParameters reply = own_parameters();
  if (behaviour().request_has_read_depths) {
    reply.responder_resources = std::min(reply.responder_resources, client_responder_resources_);
    reply.initiator_depth = std::min(reply.initiator_depth, client_initiator_depth_);
  }
  parts_->read_depth = reply.initiator_depth;

  call_peer([reply](Parts& parts) {
    parts.tracer.call(
        "rdma_accept", [&] { parts.id->accept(reply); }, [&] { return describe(reply); });
    parts.tracer.state(*parts.queues->queue_pair());
  });
}

// rdma_reject fails if the client has left. Destroying the id rejects the client in any case.
void ServerHandshake::send_rejection(const PrivateData& data) {
  failure_of([&] { tracer_.call("rdma_reject", [&] { id().reject(data.view()); }); });
}

void ServerHandshake::reject(const PrivateData& data) {
  if (state_ == State::undecided) send_rejection(data);
  Handshake::reject(data);
}

void ServerHandshake::on_event(const verbs::CmEvent& event) {
  if (event.type == RDMA_CM_EVENT_ESTABLISHED) return establish();
  if (const auto failure = explain_server_event(event, info_.remote)) fail(*failure);
}

void ServerHandshake::on_failed_call(const Failure& failure) {
  if (waits_for_memory(failure)) return;
  const std::string_view lack = lack_behind(failure.code());
  if (on_postponed_ && !lack.empty()) {
    drop_queues();
    state_ = State::undecided;
    expect({}, {}, nullptr);
    return std::exchange(on_postponed_, nullptr)();
  }
  // A `Connection` adds nothing to what its peer sees.
  if (plan_.protocol && !lack.empty()) {
    failure_of([&] { send_rejection(rejection_for_lack_of(lack)); });
  }
  const int number = failure.system_number();
  // A request hears no events until it is accepted, not even that of its device's removal.
  if (number == ENXIO) return fail(device_removed(info_.device.name()));
  const bool left = number == ECONNRESET || number == EPIPE || number == EHOSTUNREACH ||
                    number == ENETUNREACH || number == ENODATA ||
                    (number == EINVAL && id().request_is_stale());
  fail(left ? client_left(info_.remote, failure.what()) : failure);
}

bool ServerHandshake::lacked_room() const noexcept {
  return failure() && !lack_behind(failure()->code()).empty();
}

bool ServerHandshake::client_is_at_fault() const noexcept {
  if (!failure()) return false;
  const error_code error = failure()->code();
  return hello_was_refused_ || error == asio::error::connection_aborted ||
         error == asio::error::timed_out || error == error::device_removed;
}

Failure ServerHandshake::explain_timeout(Clock::duration limit) const {
  return {asio::error::timed_out, "the client " + to_string(info_.remote) +
                                      " did not finish its handshake within " + to_string(limit) +
                                      " (connect_timeout)"};
}

}  // namespace asio_rdma::detail
