#include <asio_rdma/stream_acceptor.hpp>

#include "connection/listener.hpp"
#include "internals.hpp"
#include "stream/stream_state.hpp"

namespace asio_rdma {
namespace detail {
namespace {

/// Stands for a stream's accept at the `Acceptor`, and puts the connection into that stream.
struct StreamAccept : ConnectOperation {
  StreamAccept(Operation& waiting, Stream& stream, const StreamOptions& chosen)
      : outer(waiting), peer(stream), options(chosen) {
    finish = &StreamAccept::end;
    slot = outer.slot;
  }

  static void end(Operation& operation, Ending ending) {
    std::unique_ptr<StreamAccept> self(static_cast<StreamAccept*>(&operation));
    Operation& outer = self->outer;
    outer.error = self->error;
    if (ending == Ending::call_handler && outer.error != asio::error::operation_aborted) {
      auto& state = Internals::state(self->peer);
      state = StreamState::make(Internals::io(self->peer), self->options);
      state->adopt(outer.error, std::move(self->result));
    }
    self.reset();
    outer.finish(outer, ending);
  }

  Operation& outer;
  Stream& peer;
  StreamOptions options;
};

}  // namespace
}  // namespace detail

ConnectionOptions StreamAcceptor::connection_options(const StreamOptions& options) noexcept {
  return detail::connection_options_for(options);
}

void StreamAcceptor::expect_streams() {
  detail::ask<void>(acceptor_.listener_, [this](detail::Listener& listener) {
    listener.use_layer(detail::stream_layer(options_));
  });
}

void StreamAcceptor::start_accept(detail::Operation& operation, Stream& peer) {
  if (peer.is_open()) return complete_alone(acceptor_.io_, operation, asio::error::already_open);
  if (!detail::Internals::has_context(peer)) peer = Stream(get_executor(), options_);
  auto accept = std::make_unique<detail::StreamAccept>(operation, peer, options_);
  acceptor_.start_accept(*accept.release(), detail::Internals::io(peer));
}

Endpoint StreamAcceptor::local_endpoint(error_code& error) const noexcept {
  error = is_open() ? error_code() : asio::error::bad_descriptor;
  return local_endpoint();
}

void StreamAcceptor::cancel(error_code& error) noexcept {
  cancel();
  error.clear();
}

void StreamAcceptor::close(error_code& error) noexcept {
  close();
  error.clear();
}

}  // namespace asio_rdma
