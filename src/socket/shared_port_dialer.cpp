#include "socket/shared_port_dialer.hpp"

#include "device/addresses.hpp"

namespace asio_rdma::detail {

SharedPortDialer::SharedPortDialer(IoObject& owner, Destination server, SetupPlan plan,
                                   std::uint16_t iwarp_port)
    : owner_(owner), server_(std::move(server)), plan_(std::move(plan)), iwarp_port_(iwarp_port) {
  plan_.serving = owner.shared_engine();
}

std::optional<SetupResult> SharedPortDialer::advance() {
  while (!failure_) {
    std::optional<SetupResult> result;
    std::optional<Failure> failure = failure_of([&] { result = try_current(); });
    if (result && result->failure) failure = result->failure;
    if (!failure) return result;

    dialer_.reset();
    handshake_.reset();
    if (!most_telling_ || failure->code() != error::address_not_rdma) most_telling_ = failure;
    if (current_ + 1 == server_.endpoints.size() || failure->code() == std::errc::no_such_device) {
      failure_ = most_telling_;
    } else {
      ++current_;
    }
  }
  return std::nullopt;
}

std::optional<SetupResult> SharedPortDialer::try_current() {
  if (!dialer_ && !handshake_) start_dialer(RdmaDialer::Goal::route, server());
  if (dialer_ && dialer_->is_finished() && dialer_->goal() == RdmaDialer::Goal::route)
    follow_route();
  if (dialer_ && dialer_->is_finished()) return dialer_->take_result();
  if (handshake_ && handshake_is_over_) return handshake_->take_result(plan_.serving);
  return std::nullopt;
}

void SharedPortDialer::start_dialer(RdmaDialer::Goal goal, const Endpoint& address) {
  Destination destination(address);
  destination.source = server_.source;
  destination.source_port = server_.source_port;
  dialer_.emplace(owner_.engine(), goal, std::move(destination), plan_).start([this] {
    owner_.request_visit();
  });
}

void SharedPortDialer::follow_route() {
  if (dialer_->failure()) throw Failure(*dialer_->failure());
  std::unique_ptr<Handshake> handshake = dialer_->take_handshake();
  dialer_.reset();
  if (handshake->failure()) throw Failure(*handshake->failure());

  if (handshake->device()->behaviour().uses_tcp_ports) {
    if (iwarp_port_ == 0 || iwarp_port_ == server().port()) {
      throw Failure(error::iwarp_needs_port, "the way to " + to_string(server()) + " is through " +
                                                 handshake->info().device.name());
    }
    handshake.reset();  // Its id may hold the source port.
    return start_dialer(RdmaDialer::Goal::connection, {server().address(), iwarp_port_});
  }
  handshake_ = std::move(handshake);
  handshake_is_over_ = false;
  handshake_->proceed(plan_, plan_.options.connect_timeout, [this] {
    handshake_is_over_ = true;
    owner_.request_visit();
  });
}

bool SharedPortDialer::awaits_server() const noexcept {
  return handshake_ ? handshake_->has_called_peer() : dialer_ && dialer_->has_called_server();
}

}  // namespace asio_rdma::detail
