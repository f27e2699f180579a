#include "call/call_state.hpp"

#include <random>

#include "device/addresses.hpp"
#include "internals.hpp"
#include "memory/adopted_memory.hpp"

#include ASIO_RDMA_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RDMA_ASIO(post.hpp)

namespace asio_rdma::detail::calls {
namespace {

std::uint64_t make_nonce() {
  std::random_device source;
  return std::uniform_int_distribution<std::uint64_t>()(source);
}

/// A handler that is destroyed meanwhile belongs to an operation that could not be started.
thread_local bool is_in_step = false;

}  // namespace

/// The handler of each operation that a `CallState` starts. While the program's operations are
/// pending, so is one of these, and the end of the context reaches them through its destructor.
template <auto Member>
class CallState::Handler {
 public:
  explicit Handler(CallState& state) : state_(state.shared_from_this()) {}
  Handler(Handler&& other) noexcept = default;
  Handler& operator=(Handler&&) = delete;
  ~Handler() {
    if (state_ && !is_in_step) state_->destroy_handlers();
  }

  template <class... Arguments>
  void operator()(Arguments&&... arguments) {
    const std::shared_ptr<CallState> state = std::move(state_);
    const Lock held(state->mutex_);
    Now now;
    state->step(now, [&] { (*state.*Member)(now, std::forward<Arguments>(arguments)...); });
    state->call_handlers();
  }

 private:
  std::shared_ptr<CallState> state_;
};

struct CallState::Canceller {
  explicit Canceller(std::weak_ptr<CallState> owner) noexcept : weak(std::move(owner)) {}

  void operator()(asio::cancellation_type type) const {
    using Type = asio::cancellation_type;
    const std::shared_ptr<CallState> state = weak.lock();
    if (!state || type == Type::none) return;
    const Lock held(state->mutex_);
    auto* const operation =
        static_cast<CallOperation*>(state->protocol_.pending().tickets().find(ticket));
    if (operation == nullptr) return;
    const bool effects_allowed = (type & (Type::terminal | Type::partial)) != Type::none;
    Now now;
    state->step(now, [&] {
      if (operation->role != CallOperation::Role::drain) {
        state->protocol_.cancel(*operation, effects_allowed, now);
      } else if (effects_allowed) {
        state->end(asio::error::operation_aborted);
      }
    });
    state->post_handlers();
  }

  std::weak_ptr<CallState> weak;
  CancellationTickets::Ticket ticket;
};

CallState::CallState(MessageSocket socket, const CallOptions& options)
    : io_(socket.get_executor()),
      socket_(std::move(socket)),
      timeout_(options.timeout),
      hello_timeout_(socket_.options().connect_timeout),
      send_timeout_(socket_.options().send_timeout),
      protocol_(options, socket_.options().max_message_size, make_nonce()),
      room_(new std::byte[protocol_.limits().max_frame_size()]) {
  socket_.expires_never();
  if (!socket_.is_open()) end(asio::error::bad_descriptor);
}

// The program's calls.

template <class Start>
Lock CallState::begin(CallOperation& operation, Now& now, Start start) {
  std::unique_ptr<Operation, DiscardOperation> owned(&operation);
  // Before the lock, since this destroys whichever handler the slot had.
  Canceller* const canceller = operation.slot.is_connected()
                                   ? &operation.slot.emplace<Canceller>(weak_from_this())
                                   : nullptr;
  std::unique_lock held(mutex_);
  PendingOperations& pending = protocol_.pending();
  pending.reserve();
  if (canceller != nullptr) canceller->ticket = pending.tickets().issue(operation);
  static_cast<void>(owned.release());
  pending.add(operation);
  leftovers_ = {};
  // Small parts are copied.
  const bool is_adopted = AdoptedMemory::exists() && (AdoptedMemory::overlaps(operation.head) ||
                                                      AdoptedMemory::overlaps(operation.body) ||
                                                      AdoptedMemory::overlaps(operation.segments));
  step(now, [&] { is_adopted ? pending.finish(operation, error::adopted_memory) : start(); });
  post_handlers();
  return {*held.release(), std::adopt_lock};
}

void CallState::greet() {
  const Lock held(mutex_);
  Now now;
  step(now, [] {});
}

void CallState::start_call(CallOperation& call, Clock::duration timeout) {
  Now now;
  call.expiry = expiry(now(), timeout == Clock::duration::zero() ? timeout_ : timeout);
  const Lock held = begin(call, now, [&] {
    const bool is_late_already = timeout < Clock::duration::zero();
    is_late_already ? protocol_.pending().finish(call, asio::error::timed_out)
                    : protocol_.caller().start(call);
  });
}

void CallState::start_next_call(CallOperation& operation) {
  Now now;
  operation.role = CallOperation::Role::next_call;
  const Lock held =
      begin(operation, now, [&] { protocol_.callee().start_next_call(operation, now); });
}

void CallState::start_receive(const Received& request, CallOperationWith<std::size_t>& receive) {
  Now now;
  receive.role = CallOperation::Role::receive_body;
  receive.expiry = request.deadline;
  const Lock held =
      begin(receive, now, [&] { protocol_.callee().start_receive(request, receive); });
}

void CallState::start_reply(Received& request, CallOperation& reply) {
  Now now;
  reply.role = CallOperation::Role::reply;
  reply.expiry = request.deadline;
  const Lock held = begin(reply, now, [&] { protocol_.callee().start_reply(request, reply); });
  request.needs_drop = protocol_.callee().needs_call(request);
}

void CallState::start_drain(CallOperation& drain) {
  Now now;
  drain.role = CallOperation::Role::drain;
  const Lock held = begin(drain, now, [&] {
    if (ending_ && !is_closing_) {
      return protocol_.pending().finish(drain,
                                        ending_ == asio::error::eof ? error_code() : ending_);
    }
    drains_.push(drain);
    protocol_.drain();
  });
}

void CallState::drop(ReceivedPointer& request) noexcept {
  const Lock held(mutex_);
  Now now;
  step(now, [&] { protocol_.callee().drop(request); });
  post_handlers();
  // An END that is withheld brings no handler.
  if (can_rest()) rest();
}

bool CallState::is_abandoned(const Received& request) noexcept {
  const Lock held(mutex_);
  return protocol_.callee().is_abandoned(request) || request.deadline <= Clock::now();
}

bool CallState::is_open() noexcept {
  const Lock held(mutex_);
  return !ending_;
}

void CallState::close() noexcept {
  const Lock held(mutex_);
  end(asio::error::operation_aborted);
  post_handlers();
}

// Driving the socket and the timer.

template <class Action>
void CallState::step(Now& now, Action action) noexcept {
  is_in_step = true;
  try {
    action();
    if (!ending_) advance(now);
  } catch (...) {
    end_after_exception();
  }
  is_in_step = false;
}

void CallState::end_after_exception() noexcept {
  const bool is_explained = !verbs::failure_of([this] {
    try {
      throw;
    } catch (const Violation& violation) {
      cut_off(protocol_.has_hello() ? error::protocol_violation : error::not_a_call_socket,
              violation.what());
    }
  });
  if (is_explained) return;
  socket_.abort();
  is_closing_ = false;
  end(asio::error::no_memory);
}

void CallState::advance(Now& now) {
  if (!leftovers_.is_parked()) {
    if (protocol_.has_send_due()) start_send(now);
    if (!protocol_.is_plain() && tend_pieces_and_drain()) return;
    if (!is_receiving_ && protocol_.is_active() && !last_receive_error_) start_receive();
    if (!protocol_.serves_program() && protocol_.is_active()) watch_leftovers(now);
  }
  if (next_stall_look_ == never && protocol_.waits_for_peer()) {
    next_stall_look_ =
        StallDetector::next_look(protocol_.has_hello() ? send_timeout_ : hello_timeout_);
    if (next_stall_look_ < wake_at_) set_timer(next_stall_look_);
  }
  if (const auto next = protocol_.pending().next_expiry(); next < wake_at_) set_timer(next);
}

void CallState::watch_leftovers(Now& now) {
  leftovers_.look(now(), protocol_.progress());
  if (leftovers_.is_parked()) return socket_.cancel();
  if (leftovers_.next_look() < wake_at_) set_timer(leftovers_.next_look());
}

/// True if the drain is over.
bool CallState::tend_pieces_and_drain() {
  if (protocol_.wants_send_recalled()) send_recall_.emit(asio::cancellation_type::total);
  if (protocol_.wants_receive_recalled()) receive_recall_.emit(asio::cancellation_type::total);
  if (!protocol_.is_drained()) return false;
  is_closing_ = true;
  socket_.async_close(Handler<&CallState::on_closed>(*this));
  end(asio::error::bad_descriptor);
  return true;
}

void CallState::start_send(Now& now) {
  const asio::const_buffer bytes = protocol_.begin_send(now);
  is_sending_ = true;
  Handler<&CallState::on_sent> handler(*this);
  if (!protocol_.is_sending_piece()) return socket_.async_send(bytes, std::move(handler));
  socket_.async_send(bytes, asio::bind_cancellation_slot(send_recall_.slot(), std::move(handler)));
}

void CallState::start_receive() {
  is_receiving_ = true;
  if (!protocol_.expects_frame()) return start_receive_of_piece();
  socket_.async_receive(asio::mutable_buffer(room_.get(), protocol_.limits().max_frame_size()),
                        Handler<&CallState::on_frame>(*this));
}

void CallState::start_receive_of_piece() {
  const Segments room = protocol_.begin_piece();
  if (room.empty()) return socket_.async_next_size(Handler<&CallState::on_piece_to_skip>(*this));
  socket_.async_receive(room, asio::bind_cancellation_slot(receive_recall_.slot(),
                                                           Handler<&CallState::on_piece>(*this)));
}

void CallState::set_timer(Clock::time_point time) {
  if (!timer_) timer_.emplace(io_.executor);
  timer_->expires_at(wake_at_ = time);
  timer_->async_wait(Handler<&CallState::on_timer>(*this));
}

// With nothing pending, `run()` must be free to return. What the peer sends meanwhile waits in the
// `MessageSocket`.
void CallState::rest() noexcept {
  if (is_receiving_ && !ending_) socket_.cancel();
  timer_.reset();
  wake_at_ = next_stall_look_ = never;
  stall_ = {};
}

// After another error nothing more is sent, and the receives still get what the peer said last.
void CallState::on_sent(Now& /*now*/, error_code error, std::size_t /*size*/) {
  is_sending_ = false;
  if (ending_) return;
  if (!error) {
    protocol_.on_sent();
  } else if (error != asio::error::operation_aborted) {
    protocol_.on_send_failed();
  } else if (!protocol_.on_send_recalled()) {
    end(error);
  }
  if (last_receive_error_) end(last_receive_error_);
}

bool CallState::has_received(error_code error) {
  is_receiving_ = false;
  if (!error || ending_) return !ending_;
  if (error == asio::error::message_size) {
    violate(!protocol_.has_hello()      ? "its first message is no CallSocket's hello"
            : protocol_.expects_frame() ? "it sent a head above max_head_size"
                                        : "it sent a piece that is too long");
  }
  protocol_.on_receive_recalled();
  if (error == asio::error::operation_aborted) return false;
  // The peer may have left because it has the reply whose send is yet to complete.
  last_receive_error_ = error;
  if (!is_sending_) end(error);
  return false;
}

void CallState::on_frame(Now& now, error_code error, std::size_t size) {
  if (has_received(error)) protocol_.on_frame({room_.get(), size}, now);
}

void CallState::on_piece(Now& /*now*/, error_code error, std::size_t size) {
  if (has_received(error)) protocol_.on_piece(size);
}

void CallState::on_piece_to_skip(Now& /*now*/, error_code error, std::size_t size) {
  if (!has_received(error)) return;
  protocol_.on_piece(size);
  socket_.skip(error);
}

void CallState::on_timer(Now& now, error_code error) {
  if (error || ending_) return;
  wake_at_ = never;
  if (!protocol_.expire(now)) {
    return cut_off(asio::error::connection_aborted,
                   "it held a piece of a body for a second after that call was over");
  }
  if (next_stall_look_ > now())
    return next_stall_look_ != never ? set_timer(next_stall_look_) : void();
  next_stall_look_ = never;
  if (!stall_.look(protocol_.waits_for_peer() ? std::optional(protocol_.progress())
                                              : std::nullopt)) {
    return;
  }
  if (protocol_.has_hello()) {
    cut_off(asio::error::timed_out, "it took no reply and gave no body for " +
                                        to_string(send_timeout_) + " (send_timeout)");
  } else {
    cut_off(error::not_a_call_socket, "it sent no hello within " + to_string(hello_timeout_) +
                                          " (connect_timeout); it may also not be accepting");
  }
}

// A peer that has closed wants no more replies.
void CallState::on_closed(Now& /*now*/, error_code error) {
  is_closing_ = false;
  protocol_.pending().finish_all(drains_, error == asio::error::broken_pipe ? error_code() : error);
}

// Handlers.

void CallState::on_posted(Now& /*now*/) { has_posted_ = false; }

void CallState::post_handlers() noexcept {
  if (!protocol_.pending().completed().empty() && !has_posted_) post();
}

void CallState::post() noexcept {
  is_in_step = true;
  has_posted_ = !verbs::failure_of(
      [this] { asio::post(io_.executor, Handler<&CallState::on_posted>(*this)); });
  is_in_step = false;
}

// Another thread takes over the rest if a handler takes long or throws. Those that complete
// meanwhile have been posted, so that the context's other work gets its turn.
void CallState::call_handlers() {
  OperationQueue<CallOperation>& completed = protocol_.pending().completed();
  for (std::size_t left = completed.size(); left != 0 && !completed.empty(); --left) {
    CallOperation& operation = completed.pop();
    post_handlers();
    if (operation.role == CallOperation::Role::next_call && !operation.error) {
      Received& call =
          *Internals::received(static_cast<CallOperationWith<Call>&>(operation).result);
      call.state = shared_from_this();
      call.needs_drop = true;
    }
    try {
      const Unlocked unlocked(mutex_);
      HandlerGate gate;
      operation.finish(operation, &gate);
    } catch (...) {
      if (can_rest()) rest();
      throw;
    }
  }
  if (can_rest()) rest();
}

// The end.

void CallState::cut_off(error_code error, const std::string& what) {
  socket_.abort("the peer " + to_string(socket_.remote_endpoint()) + " was cut off, since " + what);
  end(error);
}

void CallState::end(error_code error) noexcept {
  const bool is_own_close = error == asio::error::operation_aborted;
  if (ending_ && !is_own_close) return;
  ending_ = is_own_close ? asio::error::bad_descriptor : error;
  if (!is_closing_ || is_own_close) {
    socket_.close();
    protocol_.pending().finish_all(drains_, error == asio::error::eof ? error_code() : error);
  }
  protocol_.end(error, ending_);
  rest();
}

void CallState::destroy_handlers() noexcept {
  const Lock held(mutex_);
  end(asio::error::operation_aborted);
  OperationQueue<CallOperation>& completed = protocol_.pending().completed();
  while (!completed.empty()) {
    Operation& operation = completed.pop();
    const Unlocked unlocked(mutex_);
    operation.finish(operation, nullptr);
  }
}

}  // namespace asio_rdma::detail::calls
