#include "socket/tcp_dialer.hpp"

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

// Enough for one lost SYN.
constexpr std::chrono::seconds least_time_for_a_tcp_address{2};

/// An address of a family that this machine lacks, or has no route for, says nothing of the server.
bool is_about_this_machine(const Failure& failure) noexcept { return failure.system_number() != 0; }

}  // namespace

TcpDialer::TcpDialer(IoObject& owner, Destination server, Clock::time_point end, TcpSocket opened)
    : owner_(owner),
      server_(std::move(server)),
      end_(end),
      opened_(std::move(opened)),
      next_address_([this] {
        has_used_its_share_ = true;
        owner_.request_visit();
      }) {}

bool TcpDialer::advance() {
  while (!failure_) {
    bool is_connected = false;
    std::optional<Failure> failure = failure_of([&] { is_connected = try_current(); });
    if (!failure) return is_connected;

    next_address_.clear();
    has_used_its_share_ = false;
    watch_.reset();
    socket_ = {};
    if (!most_telling_ || !is_about_this_machine(*failure)) most_telling_ = std::move(failure);
    if (++current_ == server_.endpoints.size()) failure_ = most_telling_;
  }
  return false;
}

TcpSocket TcpDialer::socket_for(const Endpoint& server) {
  TcpSocket socket = std::move(opened_);
  if (!socket || socket.local_endpoint().protocol() != server.protocol()) {
    socket = TcpSocket(server.protocol());
  }
  const bool has_address = !server_.source.is_unspecified();
  if ((has_address || server_.source_port != 0) && socket.local_endpoint().port() == 0) {
    socket.bind(has_address ? Endpoint(server_.source, server_.source_port)
                            : Endpoint(server.protocol(), server_.source_port));
  }
  return socket;
}

bool TcpDialer::try_current() {
  const Endpoint& address = server_.endpoints[current_];
  if (!socket_) {
    socket_ = socket_for(address);
    socket_.connect(address);
    const auto sharers = static_cast<Clock::rep>(server_.endpoints.size() - current_);
    if (sharers > 1 && end_ != never) {
      const Clock::time_point now = Clock::now();
      owner_.engine().deadlines().set(
          next_address_,
          now + std::max<Clock::duration>((end_ - now) / sharers, least_time_for_a_tcp_address));
    }
  }
  if (socket_.is_writable()) {
    // Not take_error() alone: a server may have accepted, written and reset by now.
    if (socket_.remote_endpoint() != Endpoint() || socket_.unread_bytes() != 0) return true;
    const error_code error = socket_.take_error();
    throw Failure(error ? error : asio::error::connection_reset,
                  "connecting to " + to_string(address) + " by TCP");
  }
  if (has_used_its_share_) throw explain_silence();
  if (!watch_) watch_.emplace(owner_, socket_.descriptor());
  watch_->want(false, true);
  return false;
}

Failure TcpDialer::explain_silence() const {
  return {asio::error::timed_out, "no answer by TCP from " +
                                      to_string(server_.endpoints[current_]) +
                                      " in time (connect_timeout); its host may be down"};
}

SetupResult TcpDialer::take_result() {
  watch_.reset();
  const Endpoint remote = socket_.remote_endpoint();
  SetupResult result{.engine = owner_.shared_engine()};
  result.info.local = socket_.local_endpoint();
  result.info.remote = remote != Endpoint() ? remote : server_.endpoints[current_];
  result.tcp = socket_.release();
  return result;
}

}  // namespace asio_rdma::detail
