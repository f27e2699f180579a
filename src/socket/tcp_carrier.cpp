#include "socket/tcp_carrier.hpp"

#include <sys/socket.h>

#include <array>

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

constexpr unsigned wrong_guesses_to_stop = 2;
constexpr unsigned receives_between_guesses = 32;
constexpr int silence_checks_per_timeout = 4;
// The kernel raises no event for an acknowledgement, so a lingering socket asks.
constexpr std::chrono::milliseconds first_linger_step{1};
constexpr std::chrono::milliseconds longest_linger_step{64};
// How long a closed socket waits for the peer's next bytes: at first, and once some have come.
constexpr std::chrono::milliseconds first_quiet_time{100};
constexpr std::chrono::seconds later_quiet_time{2};
constexpr std::size_t longest_discard = std::size_t{1} << 20;
// Copying this much costs less than the kernel's handling of several buffers.
constexpr std::size_t longest_joined_send = 512;

/// The buffers of one system call.
class IoVectors {
 public:
  IoVectors(asio::const_buffer prefix, Segments segments, SegmentCursor cursor,
            std::size_t most) noexcept {
    if (prefix.size() != 0) add({const_cast<void*>(prefix.data()), std::min(prefix.size(), most)});
    while (!cursor.rest_of(segments).empty() && size_ < most && count_ < entries_.size()) {
      const asio::mutable_buffer run = cursor.run(most - size_);
      add(run);
      cursor.advance(run.size());
    }
  }

  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  // The calls for one buffer are cheaper.
  ssize_t receive(int descriptor, int flags) noexcept {
    if (count_ == 1) return ::recv(descriptor, entries_[0].iov_base, size_, flags);
    msghdr message = header();
    return ::recvmsg(descriptor, &message, flags);
  }
  ssize_t send(int descriptor) noexcept {
    if (count_ == 1) return ::send(descriptor, entries_[0].iov_base, size_, MSG_NOSIGNAL);
    if (std::array<std::byte, longest_joined_send> joined; size_ <= joined.size()) {
      std::byte* next = joined.data();
      for (const iovec& entry : std::span(entries_).first(count_)) {
        next = std::copy_n(static_cast<const std::byte*>(entry.iov_base), entry.iov_len, next);
      }
      return ::send(descriptor, joined.data(), size_, MSG_NOSIGNAL);
    }
    const msghdr message = header();
    return ::sendmsg(descriptor, &message, MSG_NOSIGNAL);
  }

 private:
  void add(asio::mutable_buffer buffer) noexcept {
    entries_[count_++] = {buffer.data(), buffer.size()};
    size_ += buffer.size();
  }
  msghdr header() noexcept {
    msghdr message{};
    message.msg_iov = entries_.data();
    message.msg_iovlen = count_;
    return message;
  }

  std::array<iovec, 64> entries_;
  std::size_t count_ = 0;
  std::size_t size_ = 0;
};

}  // namespace

TcpCarrier::TcpCarrier(SocketView& socket, TcpSocket tcp, Clock::duration send_timeout)
    : socket_(socket),
      tcp_(std::move(tcp)),
      watch_(std::in_place, socket.owner, tcp_.descriptor()),
      send_timeout_(expiry(Clock::now(), send_timeout) == never ? Clock::duration() : send_timeout),
      silence_check_([this] { check_for_silence(); }),
      linger_check_([this] { socket_.owner.request_visit(); }) {}

std::size_t TcpCarrier::receive(Segments into, SegmentCursor start, std::size_t most, int flags) {
  if (receive_error_ || !watch_->is_readable()) return 0;
  IoVectors vectors({}, into, start, std::min(most, longest_call));
  return note_received(vectors.receive(tcp_.descriptor(), flags), vectors.size());
}

[[gnu::noinline]] std::size_t TcpCarrier::discard(std::size_t most) {
  if (receive_error_) return 0;
  most = std::min(most, longest_discard);
  return note_received(::recv(tcp_.descriptor(), nullptr, most, MSG_TRUNC), most);
}

// A wait looks at the socket anew, so skipping a receive loses nothing. It saves a system call in
// each round trip, where a full buffer is never followed by more.
std::size_t TcpCarrier::note_received(std::ptrdiff_t result, std::size_t asked) {
  bool& is_ready = watch_->is_readable();
  if (result > 0) {
    has_received_ = true;
    if (is_guessing_) wrong_guesses_ = 0;
    is_guessing_ = is_ready = static_cast<std::size_t>(result) == asked &&
                              (wrong_guesses_ < wrong_guesses_to_stop ||
                               ++wrong_guesses_ % receives_between_guesses == 0);
    return static_cast<std::size_t>(result);
  }
  if (result < 0 && (errno == EAGAIN || errno == EINTR)) {
    if (std::exchange(is_guessing_, false)) ++wrong_guesses_;
    is_ready = false;
    return 0;
  }
  if (result < 0) note_failure(verbs::system_code(errno));
  // The kernel tells a failure once, and then looks like an end of file. EPIPE follows a real one.
  const bool has_failed = failure_ && failure_->code() != asio::error::broken_pipe;
  receive_error_ = has_failed ? failure_->code() : asio::error::eof;
  return 0;
}

std::size_t TcpCarrier::send(Segments bytes, SegmentCursor start, asio::const_buffer prefix) {
  if (send_error_ || !watch_->is_writable()) return 0;
  IoVectors vectors(prefix, bytes, start, longest_call);
  const ssize_t result = vectors.send(tcp_.descriptor());
  if (result < 0 && errno != EAGAIN && errno != EINTR) {
    note_failure(verbs::system_code(errno));
    return 0;
  }
  const auto size = static_cast<std::size_t>(std::max<ssize_t>(result, 0));
  watch_->is_writable() = size == vectors.size();
  if (size != vectors.size()) ++send_stalls_;
  if (size != 0) trailing_overhead_ = 0;
  bytes_sent_ += size;
  watch_for_silence();
  return size;
}

void TcpCarrier::watch_for_silence() {
  if (silence_check_.is_set() || send_timeout_.count() == 0) return;
  socket_.owner.engine().deadlines().set(silence_check_,
                                         Clock::now() + send_timeout_ / silence_checks_per_timeout);
}

std::size_t TcpCarrier::send_overhead(asio::const_buffer bytes) {
  const std::size_t before = trailing_overhead_;
  const std::size_t size = send({}, {}, bytes);
  trailing_overhead_ = before + size;
  return size;
}

[[gnu::noinline]] void TcpCarrier::note_failure(error_code error) {
  if (!failure_) failure_.emplace(error, "the TCP connection to " + to_string(socket_.info.remote));
  if (!send_error_) send_error_ = failure_->code();
}

// TCP's keepalive rests while bytes are unacknowledged, and retransmissions go on for 15 minutes.
void TcpCarrier::check_for_silence() {
  const Clock::time_point now = Clock::now();
  const TcpSocket::Silence silence = tcp_.silence();
  silent_since_ = silence.is_unanswered ? std::min(silent_since_, now) : never;
  if (silence.is_unanswered && now - silent_since_ >= send_timeout_ &&
      silence.since_last_acknowledgement >= send_timeout_) {
    // What has arrived stays readable, and a wait for more ends.
    ::shutdown(tcp_.descriptor(), SHUT_RD);
    if (!failure_) {
      failure_ = verbs::explained([this] {
        return Failure(asio::error::timed_out, "the peer " + to_string(socket_.info.remote) +
                                                   " acknowledged nothing by TCP for " +
                                                   to_string(send_timeout_) + " (send_timeout)");
      });
    }
    note_failure(asio::error::timed_out);
    return socket_.owner.request_visit();
  }
  if (!failure_ && tcp_.unacknowledged_bytes() != 0) watch_for_silence();
}

void TcpCarrier::poll() {
  if (watch_) watch_->is_readable() = watch_->is_writable() = true;
}

void TcpCarrier::wait_for(bool receiving, bool sending) {
  if (watch_) watch_->want(receiving && !receive_error_, sending && !send_error_);
}

[[gnu::noinline]] void TcpCarrier::shut_down_sending() {
  if (send_error_) return;
  if (::shutdown(tcp_.descriptor(), SHUT_WR) == 0) {
    ++trailing_overhead_;
    ++bytes_sent_;
    watch_for_silence();
  } else {
    const error_code error = tcp_.take_error();
    note_failure(error ? error : asio::error::broken_pipe);
  }
  if (!send_error_) send_error_ = asio::error::broken_pipe;
}

// The kernel delivers for a closed socket, but answers bytes that reach it with a reset, which
// drops what is unsent. So the descriptor stays until all is acknowledged, or the peer has fallen
// quiet.
[[gnu::noinline]] void TcpCarrier::linger() {
  if (!tcp_) return;
  if (only_closes_descriptor()) return end(nullptr);
  shut_down_sending();
  const Clock::time_point now = Clock::now();
  if (!quiet_at_) quiet_at_ = now + first_quiet_time;
  if (std::exchange(has_received_, false)) quiet_at_ = now + later_quiet_time;
  if (const error_code error = tcp_.take_error()) note_failure(error);

  // The kernel can be left to deliver the FIN, unless the program wants proof of a peer that is
  // still there.
  const bool awaits_fin = is_close_awaited_ && !receive_error_;
  const bool is_delivered = (awaits_fin ? tcp_.unacknowledged_bytes() : undelivered_bytes()) == 0;
  const bool is_quiet = !is_close_awaited_ && (receive_error_ || now >= *quiet_at_);
  if ((failure_ || is_delivered || is_quiet) && (receive_error_ || tcp_.unread_bytes() == 0)) {
    undelivered_at_end_ = undelivered_bytes();
    return end(nullptr);
  }
  wait_for(true, false);
  if (linger_check_.is_set()) return;
  linger_step_ =
      std::clamp<Clock::duration>(2 * linger_step_, first_linger_step, longest_linger_step);
  socket_.owner.engine().deadlines().set(linger_check_, now + linger_step_);
}

[[gnu::noinline]] void TcpCarrier::abort(const Failure& failure) {
  if (!tcp_) return;
  undelivered_at_end_ = undelivered_bytes();
  watch_.reset();
  tcp_.reset();
  end(&failure);
}

// As with `tcp::socket`, the kernel goes on delivering.
void TcpCarrier::leave_to_kernel(const Failure& failure) {
  if (!tcp_) return;
  undelivered_at_end_ = undelivered_bytes();
  end(&failure);
}

TcpSocket TcpCarrier::release_tcp_socket() {
  watch_.reset();
  TcpSocket released = std::move(tcp_);
  end(nullptr);
  return released;
}

void TcpCarrier::end(const Failure* failure) {
  if (failure != nullptr && !failure_) failure_ = *failure;
  const error_code error = failure_ ? failure_->code() : asio::error::operation_aborted;
  if (!receive_error_) receive_error_ = error;
  if (!send_error_) send_error_ = error;
  silence_check_.clear();
  linger_check_.clear();
  if (watch_) watch_->expect_close();
  watch_.reset();
  // After a failure, the kernel must not go on trying.
  if (tcp_ && failure == nullptr && failure_) tcp_.reset();
  tcp_ = {};
  socket_.owner.request_visit();
}

std::size_t TcpCarrier::undelivered_bytes() const noexcept {
  if (!tcp_) return undelivered_at_end_;
  const std::size_t unacknowledged = tcp_.unacknowledged_bytes();
  return unacknowledged - std::min(unacknowledged, trailing_overhead_);
}

std::uint64_t TcpCarrier::progress() const noexcept {
  return bytes_sent_ - (tcp_ ? tcp_.unacknowledged_bytes() : 0);
}

// A peer that has closed with all our bytes may answer our FIN with a reset.
error_code TcpCarrier::outcome_of_close() const noexcept {
  if (!failure_) return {};
  const bool is_harmless = failure_->code() == asio::error::broken_pipe && undelivered_bytes() == 0;
  return is_harmless ? error_code() : failure_->code();
}

std::string TcpCarrier::diagnostic() const {
  const error_code outcome = TcpCarrier::outcome_of_close();
  return outcome && outcome != asio::error::operation_aborted ? failure_->what() : "";
}

}  // namespace asio_rdma::detail
