#include <netinet/tcp.h>

#include <algorithm>
#include <asio_rdma/detail/socket_options.hpp>
#include <cstring>

namespace asio_rdma::detail {
namespace {

constexpr std::array usual_options{
    OptionName{IPPROTO_TCP, TCP_NODELAY}, OptionName{SOL_SOCKET, SO_KEEPALIVE},
    OptionName{SOL_SOCKET, SO_REUSEADDR}, OptionName{SOL_SOCKET, SO_LINGER},
    OptionName{SOL_SOCKET, SO_SNDBUF},    OptionName{SOL_SOCKET, SO_RCVBUF}};

}  // namespace

bool SocketOptions::is_usual(OptionName name) noexcept {
  return std::count(usual_options.begin(), usual_options.end(), name) != 0;
}

error_code SocketOptions::set(OptionName name, asio::const_buffer value) {
  if (!is_usual(name)) return asio::error::no_protocol_option;
  Entry entry{name, {}, name == linger_option ? sizeof(::linger) : sizeof(int)};
  if (value.size() != entry.size) return asio::error::invalid_argument;
  std::memcpy(entry.numbers.data(), value.data(), entry.size);
  std::erase_if(entries_, [&](const Entry& each) { return each.name == name; });
  entries_.push_back(entry);
  return {};
}

const SocketOptions::Entry* SocketOptions::find(OptionName name) const noexcept {
  const auto found = std::find_if(entries_.begin(), entries_.end(),
                                  [&](const Entry& each) { return each.name == name; });
  return found != entries_.end() ? &*found : nullptr;
}

bool SocketOptions::aborts_at_close() const noexcept {
  const Entry* const linger = find(linger_option);
  return linger != nullptr && linger->numbers[0] != 0 && linger->numbers[1] == 0;
}

}  // namespace asio_rdma::detail
