#include "socket/tcp_socket.hpp"

#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

constexpr int keepalive_probes = 3;
// What accept(2) says to treat as if no client had come.
constexpr std::array errors_of_a_client{EINTR,        ECONNABORTED, EPROTO,     ENETDOWN,
                                        ENOPROTOOPT,  EHOSTDOWN,    ENONET,     EPERM,
                                        EHOSTUNREACH, EOPNOTSUPP,   ENETUNREACH};

[[noreturn]] void fail_on_tcp(int number, const std::string& figures) {
  throw verbs::Failure(verbs::system_code(number), figures, number);
}

socklen_t size_of(const Endpoint& endpoint) noexcept {
  return static_cast<socklen_t>(endpoint.size());
}

/// Within what the kernel takes for a keepalive's times.
int whole_seconds(std::chrono::steady_clock::duration time) noexcept {
  const auto seconds = std::chrono::ceil<std::chrono::seconds>(
      std::min<std::chrono::steady_clock::duration>(time, std::chrono::seconds(32767)));
  return std::max(static_cast<int>(seconds.count()), 1);
}

bool is_ready_for(int descriptor, short event) noexcept {
  pollfd entry{descriptor, event, 0};
  return ::poll(&entry, 1, 0) > 0;
}

std::size_t queue_length(int descriptor, unsigned long request) noexcept {
  int bytes = 0;
  return ::ioctl(descriptor, request, &bytes) == 0 ? static_cast<std::size_t>(bytes) : 0;
}

Endpoint endpoint_from(decltype(&::getsockname) query, int descriptor) noexcept {
  Endpoint found;
  auto size = static_cast<socklen_t>(found.capacity());
  return query(descriptor, found.data(), &size) == 0 ? to_endpoint(*found.data()) : Endpoint();
}

}  // namespace

TcpSocket::TcpSocket(const asio::ip::tcp& protocol)
    : descriptor_(::socket(protocol.family(), SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)) {
  const int number = errno;
  if (!descriptor_) fail_on_tcp(number, "cannot make a TCP socket");
}

TcpSocket TcpSocket::adopt(int descriptor) {
  int protocol = 0;
  auto size = static_cast<socklen_t>(sizeof protocol);
  int is_on = 1;
  if (::getsockopt(descriptor, SOL_SOCKET, SO_PROTOCOL, &protocol, &size) != 0 ||
      (protocol == IPPROTO_TCP && ::ioctl(descriptor, FIONBIO, &is_on) != 0)) {
    fail_on_tcp(errno, "assign");
  }
  if (protocol != IPPROTO_TCP) fail_on_tcp(EPROTOTYPE, "assign takes only a TCP socket");
  return TcpSocket(UniqueDescriptor(descriptor));
}

int TcpSocket::give_to_program() noexcept {
  int is_on = 0;
  ::ioctl(descriptor(), FIONBIO, &is_on);
  return descriptor_.release();
}

void TcpSocket::bind(const Endpoint& local) const {
  if (::bind(descriptor(), local.data(), size_of(local)) == 0) return;
  const int number = errno;
  fail_on_tcp(number, "cannot bind a TCP socket to " + to_string(local));
}

void TcpSocket::connect(const Endpoint& server) const {
  if (::connect(descriptor(), server.data(), size_of(server)) == 0) return;
  const int number = errno;
  if (number != EINPROGRESS) fail_on_tcp(number, "connecting to " + to_string(server) + " by TCP");
}

void TcpSocket::listen(int backlog) const {
  if (::listen(descriptor(), backlog) == 0) return;
  const int number = errno;
  fail_on_tcp(number, "cannot listen for TCP on " + to_string(local_endpoint()));
}

TcpSocket TcpSocket::accept(Endpoint& client) const {
  auto size = static_cast<socklen_t>(client.capacity());
  TcpSocket accepted(UniqueDescriptor(
      ::accept4(descriptor(), client.data(), &size, SOCK_NONBLOCK | SOCK_CLOEXEC)));
  const int number = errno;
  if (accepted) {
    client = to_endpoint(*client.data());
  } else if (number != EAGAIN &&
             std::count(errors_of_a_client.begin(), errors_of_a_client.end(), number) == 0) {
    fail_on_tcp(number, "cannot accept a TCP client");
  }
  return accepted;
}

// Not TCP_USER_TIMEOUT, which also ends a connection whose reader only pauses.
void TcpSocket::tune(const ConnectionOptions& options) const noexcept {
  set_number(IPPROTO_TCP, TCP_NODELAY, 1);
  if (const auto type = static_cast<int>(options.tuning.type_of_service)) {
    set_number(IPPROTO_IP, IP_TOS, type);
    set_number(IPPROTO_IPV6, IPV6_TCLASS, type);
  }
  if (options.keepalive.count() <= 0) return;
  set_number(SOL_SOCKET, SO_KEEPALIVE, 1);
  set_number(IPPROTO_TCP, TCP_KEEPIDLE, whole_seconds(options.keepalive));
  if (options.send_timeout.count() <= 0) return;
  set_number(IPPROTO_TCP, TCP_KEEPINTVL, whole_seconds(options.send_timeout / keepalive_probes));
  set_number(IPPROTO_TCP, TCP_KEEPCNT, keepalive_probes);
}

void TcpSocket::set_number(int level, int name, int value) const noexcept {
  set_option({level, name}, {&value, sizeof value});
}

void TcpSocket::set_options(const SocketOptions& options) const noexcept {
  for (const auto& [name, bytes] : options.entries()) {
    if (SocketOptions::is_for_kernel(name)) set_option(name, asio::buffer(bytes));
  }
}

error_code TcpSocket::set_option(OptionName name, asio::const_buffer value) const noexcept {
  const auto size = static_cast<socklen_t>(value.size());
  if (::setsockopt(descriptor(), name.level, name.name, value.data(), size) == 0) return {};
  return verbs::system_code(errno);
}

error_code TcpSocket::get_option(OptionName name, asio::mutable_buffer& value) const noexcept {
  auto size = static_cast<socklen_t>(value.size());
  if (::getsockopt(descriptor(), name.level, name.name, value.data(), &size) != 0) {
    return verbs::system_code(errno);
  }
  value = asio::buffer(value, size);
  // Linux doubles the sizes that it is given, and Asio halves them again.
  if (name.level == SOL_SOCKET && (name.name == SO_SNDBUF || name.name == SO_RCVBUF) &&
      size == sizeof(int)) {
    *static_cast<int*>(value.data()) /= 2;
  }
  return {};
}

void TcpSocket::reset() noexcept {
  const ::linger none{1, 0};
  set_option({SOL_SOCKET, SO_LINGER}, {&none, sizeof none});
  *this = {};
}

Endpoint TcpSocket::local_endpoint() const noexcept {
  return endpoint_from(::getsockname, descriptor());
}

Endpoint TcpSocket::remote_endpoint() const noexcept {
  return endpoint_from(::getpeername, descriptor());
}

error_code TcpSocket::take_error() const noexcept {
  int number = 0;
  asio::mutable_buffer value(&number, sizeof number);
  const error_code error = get_option({SOL_SOCKET, SO_ERROR}, value);
  return number != 0 ? verbs::system_code(number) : error;
}

bool TcpSocket::is_readable() const noexcept { return is_ready_for(descriptor(), POLLIN); }

bool TcpSocket::is_writable() const noexcept { return is_ready_for(descriptor(), POLLOUT); }

std::size_t TcpSocket::unread_bytes() const noexcept { return queue_length(descriptor(), SIOCINQ); }

std::size_t TcpSocket::unacknowledged_bytes() const noexcept {
  return queue_length(descriptor(), SIOCOUTQ);
}

TcpSocket::Silence TcpSocket::silence() const noexcept {
  tcp_info info{};
  asio::mutable_buffer value(&info, sizeof info);
  get_option({IPPROTO_TCP, TCP_INFO}, value);
  // One window probe may just be on its way.
  return {info.tcpi_retransmits != 0 || info.tcpi_probes > 1,
          std::chrono::milliseconds(info.tcpi_last_ack_recv)};
}

}  // namespace asio_rdma::detail
