#include "soft_iwarp/sock_diag.hpp"

#include <linux/inet_diag.h>
#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <span>

namespace asio_rdma::detail::sock_diag {
namespace {

using Bytes = std::span<const std::byte>;
using ReplyBuffer = std::array<std::byte, 2048>;

// Of tcpi_bytes_acked and tcpi_bytes_received. glibc's tcp_info ends before them, and the kernel's
// header clashes with glibc's.
constexpr std::size_t offset_of_bytes_acked = 120;
constexpr std::size_t offset_of_bytes_received = 128;

template <class Value>
std::optional<Value> value_at(Bytes bytes, std::size_t offset = 0) noexcept {
  if (bytes.size() < offset + sizeof(Value)) return std::nullopt;
  Value value;
  std::memcpy(&value, bytes.data() + offset, sizeof value);
  return value;
}

// The kernel answers within the call that sends, so this never waits. A descriptor that was kept
// would need a lock, and would be shared with a forked child.
Bytes ask(const inet_diag_req_v2& question, ReplyBuffer& buffer) noexcept {
  const struct {
    nlmsghdr header;
    inet_diag_req_v2 body;
  } request{{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0}, question};

  const int descriptor = ::socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG);
  if (descriptor < 0) return {};
  ssize_t size = ::send(descriptor, &request, sizeof request, 0);
  if (size >= 0) size = ::recv(descriptor, buffer.data(), buffer.size(), MSG_DONTWAIT);
  ::close(descriptor);
  if (size < 0) return {};

  const Bytes reply(buffer.data(), static_cast<std::size_t>(size));
  const auto header = value_at<nlmsghdr>(reply);
  return header && header->nlmsg_type == SOCK_DIAG_BY_FAMILY ? reply.subspan(sizeof *header)
                                                             : Bytes();
}

Bytes find_attribute(Bytes attributes, std::uint16_t type) noexcept {
  while (const auto header = value_at<nlattr>(attributes)) {
    const std::size_t size = header->nla_len;
    if (size < sizeof *header || size > attributes.size()) break;
    if (header->nla_type == type) return attributes.first(size).subspan(sizeof *header);
    attributes = attributes.subspan(std::min(attributes.size(), (size + 3) / 4 * 4));
  }
  return {};
}

void copy_address(const asio::ip::address& from, void* to) noexcept {
  const Endpoint endpoint(from, 0);
  if (from.is_v4()) {
    std::memcpy(to, &reinterpret_cast<const sockaddr_in*>(endpoint.data())->sin_addr, 4);
  } else {
    std::memcpy(to, &reinterpret_cast<const sockaddr_in6*>(endpoint.data())->sin6_addr, 16);
  }
}

std::uint32_t scope_of(const Endpoint& endpoint) noexcept {
  if (endpoint.address().is_v4()) return 0;
  return reinterpret_cast<const sockaddr_in6*>(endpoint.data())->sin6_scope_id;
}

std::optional<TcpState::Phase> phase_of(unsigned state) noexcept {
  switch (state) {
    case TCP_ESTABLISHED:
      return TcpState::Phase::established;
    case TCP_FIN_WAIT1:
    case TCP_FIN_WAIT2:
    case TCP_CLOSING:
    case TCP_TIME_WAIT:
      return TcpState::Phase::closed_here_first;
    case TCP_CLOSE_WAIT:
    case TCP_LAST_ACK:
      return TcpState::Phase::closed_by_peer_first;
    default:
      // Once a connection is gone, the look-up finds the listener on its port.
      return std::nullopt;
  }
}

}  // namespace

std::optional<TcpState> find(const Endpoint& local, const Endpoint& remote,
                             unsigned interface) noexcept {
  inet_diag_req_v2 question{};
  question.sdiag_family = local.address().is_v4() ? AF_INET : AF_INET6;
  question.sdiag_protocol = IPPROTO_TCP;
  question.idiag_ext = 1U << (INET_DIAG_INFO - 1);
  question.id.idiag_sport = htons(local.port());
  question.id.idiag_dport = htons(remote.port());
  copy_address(local.address(), question.id.idiag_src);
  copy_address(remote.address(), question.id.idiag_dst);
  question.id.idiag_if = std::max({interface, scope_of(local), scope_of(remote)});
  question.id.idiag_cookie[0] = question.id.idiag_cookie[1] = INET_DIAG_NOCOOKIE;

  ReplyBuffer buffer;
  const Bytes reply = ask(question, buffer);
  const auto socket = value_at<inet_diag_msg>(reply);
  if (!socket) return std::nullopt;
  const auto phase = phase_of(socket->idiag_state);
  if (!phase) return std::nullopt;
  const Bytes info = find_attribute(reply.subspan(sizeof *socket), INET_DIAG_INFO);
  return TcpState{.phase = *phase,
                  .unacknowledged = socket->idiag_wqueue,
                  .acknowledged = value_at<std::uint64_t>(info, offset_of_bytes_acked).value_or(0),
                  .received = value_at<std::uint64_t>(info, offset_of_bytes_received).value_or(0),
                  .unanswered_retries = socket->idiag_retrans};
}

}  // namespace asio_rdma::detail::sock_diag
