// How a connection's queue pair is made, and how it ends.

#include "connection/connection_state.hpp"
#include "connection/settings.hpp"
#include "engine/background.hpp"
#include "internals.hpp"
#include "transfer/queue_sizes.hpp"

namespace asio_rdma::detail {

ConnectionState::ConnectionState(std::shared_ptr<Engine> engine, const Tracer& tracer)
    : IoObject(std::move(engine)),
      tracer_(this->engine(), tracer),
      receives_(*this, statistics_, refusal_),
      liveness_deadline_([this] { share(this)->check_liveness(); }) {}

Connection ConnectionState::make_failed(const IoExecutor& io, std::shared_ptr<Engine> engine,
                                        Description description, const Failure& failure) {
  const Tracer tracer(*engine, Tracer::Anonymous());
  const auto state = std::make_shared<ConnectionState>(std::move(engine), tracer);
  state->description_ = std::move(description);
  state->failure_ = failure;
  state->close();
  Connection connection = state->make_handle(io);
  // The executor may be of another context than the engine, which must then not call directly.
  Internals::io(connection).plain_context = nullptr;
  return connection;
}

Connection ConnectionState::make_handle(const IoExecutor& io) {
  Connection connection;
  Internals::io(connection) = io;
  Internals::state(connection) = share(this);
  return connection;
}

void ConnectionState::create_queue_pair(std::shared_ptr<verbs::CmId> id,
                                        std::shared_ptr<Domain> domain,
                                        const ConnectionOptions& options, bool is_server) {
  engine().retain(*this);
  id_ = std::move(id);
  domain_ = std::move(domain);
  is_server_ = is_server;
  iwarp_ = domain_->device()->is_iwarp();
  send_timeout_ = options.send_timeout;
  keepalive_ = options.keepalive;
  peer_rnr_delay_ = options.tuning.peer_rnr_delay;
  limits_ = grant(options, domain_->description().limits());

  ibv_qp_cap wanted = capacities_for(limits_);
  std::size_t own_receives = limits_.receive_depth;
  if (options.shared_receive_queue && own_receives != 0) {
    share_receives();
    own_receives = wanted.max_recv_wr = wanted.max_recv_sge = 0;
  }
  // Every request can complete, even an unsignalled one: it does when it is flushed.
  Completions::Attachment attachment =
      engine().completions().attach(*this, domain_->device(), wanted.max_send_wr + own_receives,
                                    shared_receives_ ? &shared_receives_->room() : nullptr);
  work_id_ = attachment.id;

  tracer_.call(
      id_ ? "rdma_create_qp" : "ibv_create_qp",
      [&] {
        queue_pair_ = std::make_shared<verbs::QueuePair>(
            id_, domain_, std::move(attachment.share), wanted,
            shared_receives_ ? shared_receives_->queue() : nullptr);
      },
      [&] { return "number " + std::to_string(queue_pair_->get()->qp_num); });
  tracer_.state(id_ ? "INIT" : "RESET");
  lower_to(queue_pair_->capacities(), limits_);

  sends_.emplace(*this, *queue_pair_, *work_id_,
                 RequestBuilder(domain_, limits_, options.require_registered, statistics_),
                 limits_.send_depth, statistics_, refusal_);
}

void ConnectionState::share_receives() {
  const std::size_t most = domain_->description().limits().max_shared_receive_depth;
  if (most == 0) {
    throw Failure(asio::error::operation_not_supported,
                  domain_->description().name() + " has no shared receive queues");
  }
  limits_.receive_depth = std::min(limits_.receive_depth, most);
  shared_receives_ = SharedReceives::of(shared_engine(), domain_, limits_);
}

void ConnectionState::post_receives() {
  if (shared_receives_) {
    receives_.use(shared_receives_->pool());
    return shared_receives_->join(queue_pair_->get()->qp_num, *this);
  }
  receives_.use(std::make_shared<ReceivePool>(shared_engine(), domain_, limits_.receive_depth,
                                              limits_.receive_buffer_size));
  tracer_.call(
      "ibv_post_recv",
      [&] {
        receives_.pool()->attach(*queue_pair_, *work_id_,
                                 [this](const Failure& refusal) { break_off(refusal); });
      },
      [&] {
        return std::to_string(limits_.receive_depth) + " buffers of " +
               std::to_string(limits_.receive_buffer_size) + " bytes";
      });
}

void ConnectionState::establish(Description description, std::size_t reads_in_flight) {
  description_ = std::move(description);
  limits_.read_depth = std::min(limits_.read_depth, reads_in_flight);
  can_read_ = reads_in_flight != 0;
  slow_to_destroy_ = false;
  established_ = true;
  if (machine_.has_ended()) return;

  sends_->allow_plain_operations();
  if (id_) engine().cm_events().subscribe(*id_, share(this));
  if (id_ && !iwarp_) {
    // If this fails, the queue pair has failed already, and its completions will say why.
    error_code ignored;
    verbs::capture(ignored, [&] {
      tracer_.call(
          "ibv_modify_qp", [&] { queue_pair_->set_rnr_timer(rnr_timer_code(peer_rnr_delay_)); },
          [&] { return "RNR delay " + to_string(peer_rnr_delay_); });
    });
  }
  if (domain_->device()->is_soft_iwarp()) {
    socket_watch_ = std::make_unique<SocketWatch>(
        engine().deadlines(), description_.local, description_.remote,
        [this](SocketWatch::News news) { share(this)->on_socket_news(news); });
  }
  const Clock::time_point now = Clock::now();
  liveness_ = Liveness(send_timeout_, keepalive_, now);
  engine().deadlines().set(liveness_deadline_, liveness_.next_check(now));
  step(Input::established);
}

void ConnectionState::on_cm_event(verbs::CmEvent event) {
  tracer_.event(event);
  switch (event.type) {
    case RDMA_CM_EVENT_DISCONNECTED:
    case RDMA_CM_EVENT_REJECTED:  // The peer left before it saw the handshake's last message.
      step(Input::peer_left);
      release_id();
      break;
    case RDMA_CM_EVENT_DEVICE_REMOVAL:
      fail(device_removed(description_.device.name()));
      break;
    default:
      // UNREACHABLE can come when a neighbour's link address changes. The traffic, or the next
      // probe, shows whether that matters.
      break;
  }
}

void ConnectionState::fail(const Failure& failure) {
  if (!failure_ && !machine_.has_ended()) failure_ = failure;
  step(Input::failure);
  release_id();
  if (failure.code() == error::device_removed) {
    if (ReceivePool* pool = receives_.pool()) pool->deregister();
    domain_.reset();
  }
}

void ConnectionState::step(Input input) {
  // Releasing the id lets go of the engine's hold on this object.
  const auto self = share(this);
  switch (machine_.on(input)) {
    case TeardownMachine::Action::none:
      return;
    case TeardownMachine::Action::confirm_with_read:
      return post_probe(true);
    case TeardownMachine::Action::hang_up:
      return hang_up();
    case TeardownMachine::Action::collect:
      return collect(input == Input::peer_left);
    case TeardownMachine::Action::abort:
      return abort();
  }
}

// The id stays until the peer answers or the program closes, so that a lost request is sent again.
void ConnectionState::hang_up() {
  stop_queue_pair(true);
  sends_.reset();
  left_first_ = true;
  failure_.reset();
  transfer_error_ = asio::error::shut_down;
  disconnect_error_ = wait_error_ = {};
  receives_.end(asio::error::eof);
  complete_all(disconnects_, {});
  complete_all(end_waits_, {});
}

void ConnectionState::collect(bool peer_left) {
  stop_queue_pair(true);

  // Requests to a peer that has left go unanswered, but that says nothing about its host.
  if (peer_left && failure_ && failure_->code() == error::peer_unreachable) failure_.reset();
  // On iWARP a flush is all that shows of the peer's leaving, until DISCONNECTED follows.
  const bool in_order = !failure_ && (peer_left || iwarp_);
  if (!failure_) {
    failure_ = in_order ? explain_departure(circumstances()) : explain_flush(circumstances());
  }
  transfer_error_ = failure_->code();
  const bool lost_operations = sends_ && sends_->abort(transfer_error_);
  // iWARP cannot tell a peer that left content from one that overran or died. Leaving is a usual
  // answer to one last transfer, but of more that went unanswered nothing is known.
  perhaps_lost_ = sends_ && sends_->unanswered() > 1;
  sends_.reset();
  wait_error_ = in_order ? error_code() : transfer_error_;
  disconnect_error_ = lost_operations ? transfer_error_ : wait_error_;
  receives_.end(in_order ? asio::error::eof : transfer_error_);
  complete_all(disconnects_, perhaps_lost_ ? transfer_error_ : disconnect_error_);
  perhaps_lost_ = perhaps_lost_ && end_waits_.empty();
  complete_all(end_waits_, wait_error_);
  release_id();
}

void ConnectionState::abort() {
  stop_queue_pair(false);
  if (sends_) sends_->abort(asio::error::operation_aborted);
  sends_.reset();
  receives_.drop();
  complete_all(disconnects_, asio::error::operation_aborted);
  complete_all(end_waits_, asio::error::operation_aborted);
  transfer_error_ = disconnect_error_ = wait_error_ = asio::error::bad_descriptor;
  release_id();
  attachment_.reset();
  domain_.reset();
}

void ConnectionState::stop_queue_pair(bool keep_completions) noexcept {
  broken_ = true;
  liveness_deadline_.clear();
  if (socket_watch_) socket_watch_->stop();
  const std::shared_ptr<SharedReceives> shared = std::move(shared_receives_);
  if (receives_.pool() != nullptr && !shared) receives_.pool()->detach();
  const std::uint32_t number = queue_pair_ ? queue_pair_->get()->qp_num : 0;
  error_code refused;
  if (queue_pair_ && id_ && established_) {
    // Both ends call it. On iWARP it fails if the peer was first.
    verbs::capture(refused, [&] { tracer_.call("rdma_disconnect", [&] { id_->disconnect(); }); });
    tracer_.state("ERR");
  } else if (queue_pair_ && shared && !slow_to_destroy_) {
    // So that it gives back a shared buffer that it is filling. Nothing waits for
    // LAST_WQE_REACHED, which some drivers never send.
    verbs::capture(refused, [&] { queue_pair_->move_to_error(); });
  }
  if (!work_id_) return;
  if (shared && !keep_completions) shared->leave(number);
  // Before, since hardware drops a destroyed queue pair's entries. After, since a software device
  // may have been adding one just then.
  if (keep_completions || shared) engine().completions().poll(*work_id_);
  destroy_queue_pair();
  if (keep_completions || shared) engine().completions().poll(*work_id_);
  if (shared) shared->leave(number);
  engine().completions().detach(*work_id_);
  work_id_.reset();
  // The peer may have been told nothing. Destroying the id tells it.
  if (refused) release_id();
}

void ConnectionState::destroy_queue_pair() noexcept {
  if (!queue_pair_) return;
  if (!slow_to_destroy_)
    return tracer_.call(id_ ? "rdma_destroy_qp" : "ibv_destroy_qp", [&] { queue_pair_.reset(); });

  // The queue pair takes the id along. Without a thread, blocking here is still better than a leak.
  tracer_.note_call("rdma_destroy_qp", "on another thread, since iWARP blocks");
  release_id();
  error_code ignored;
  verbs::capture(ignored, [&] {
    run_in_background([doomed = std::move(queue_pair_)]() mutable { doomed.reset(); });
  });
}

void ConnectionState::release_id() noexcept {
  engine().release(*this);
  if (!id_) return;
  engine().cm_events().unsubscribe(*id_);
  if (established_) {
    tracer_.call("rdma_destroy_id", [&] { id_.reset(); });
  } else {
    id_.reset();
  }
}

Circumstances ConnectionState::circumstances() const {
  const auto has_posted = [&](OperationKind kind) { return sends_ && sends_->has_posted(kind); };
  return {
      .peer = description_.remote,
      .limits = limits_,
      .iwarp = iwarp_,
      .has_sent_messages = has_posted(OperationKind::send),
      .has_used_peer_memory = has_posted(OperationKind::write) || has_posted(OperationKind::read),
      .receives_exhausted = receives_.pool() != nullptr && receives_.pool()->posted() == 0,
  };
}

bool ConnectionState::is_open() const noexcept {
  return !machine_.has_ended() || (!left_first_ && receives_.unread() != 0);
}

std::string ConnectionState::diagnostic() const {
  if (failure_) return failure_->what();
  return refusal_ ? refusal_->what() : "";
}

Connection::NativeHandle ConnectionState::native_handle() const noexcept {
  return {id_ ? id_->get() : nullptr, queue_pair_ ? queue_pair_->get() : nullptr};
}

}  // namespace asio_rdma::detail
