#include <netinet/tcp.h>

#include <algorithm>
#include <asio_rdma/detail/socket_options.hpp>
#include <limits>

#include "socket/carrier.hpp"

namespace asio_rdma::detail {
namespace {

constexpr OptionName linger_option{SOL_SOCKET, SO_LINGER};

constexpr std::array usual_options{
    OptionName{IPPROTO_TCP, TCP_NODELAY}, OptionName{SOL_SOCKET, SO_KEEPALIVE},
    OptionName{SOL_SOCKET, SO_REUSEADDR}, linger_option,
    OptionName{SOL_SOCKET, SO_SNDBUF},    OptionName{SOL_SOCKET, SO_RCVBUF},
    OptionName{IPPROTO_IPV6, IPV6_V6ONLY}};

// Linux reports no aborted connection to an accept, so this changes nothing on any transport.
bool is_asios_own(OptionName name) noexcept {
  return name == name_of_option(asio::socket_base::enable_connection_aborted());
}

std::size_t size_of_usual(OptionName name) noexcept {
  return name == linger_option ? sizeof(::linger) : sizeof(int);
}

std::array<int, 2> numbers_in(const SocketOptions::Entry& entry) noexcept {
  std::array<int, 2> numbers{};
  asio::buffer_copy(asio::buffer(numbers), asio::buffer(entry.bytes));
  return numbers;
}

}  // namespace

bool SocketOptions::is_usual(OptionName name) noexcept {
  return std::ranges::count(usual_options, name) != 0 || is_asios_own(name);
}

bool SocketOptions::is_for_kernel(OptionName name) noexcept {
  return name != linger_option && !is_asios_own(name);
}

error_code SocketOptions::set(OptionName name, asio::const_buffer value) {
  if (is_usual(name) && value.size() != size_of_usual(name)) return asio::error::invalid_argument;
  std::erase_if(entries_, [&](const Entry& each) { return each.name == name; });
  entries_.push_back({name, std::string(static_cast<const char*>(value.data()), value.size())});
  return {};
}

void SocketOptions::get(OptionName name, asio::mutable_buffer& value, int if_unset) const noexcept {
  const Entry* const entry = find(name);
  const std::array<int, 2> numbers =
      entry != nullptr ? numbers_in(*entry) : std::array{if_unset, 0};
  value = asio::buffer(value, asio::buffer_copy(value, asio::buffer(numbers), size_of_usual(name)));
}

std::optional<int> SocketOptions::number_of(OptionName name) const noexcept {
  const Entry* const entry = find(name);
  return entry != nullptr ? std::optional(numbers_in(*entry)[0]) : std::nullopt;
}

void SocketOptions::inherit(const SocketOptions& acceptor) {
  for (const Entry& entry : acceptor.entries_) {
    if (is_usual(entry.name) && find(entry.name) == nullptr) entries_.push_back(entry);
  }
}

const SocketOptions::Entry* SocketOptions::find(OptionName name) const noexcept {
  const auto found = std::ranges::find(entries_, name, &Entry::name);
  return found != entries_.end() ? &*found : nullptr;
}

bool SocketOptions::aborts_at_close() const noexcept {
  const Entry* const linger = find(linger_option);
  return linger != nullptr && numbers_in(*linger)[0] != 0 && numbers_in(*linger)[1] == 0;
}

int SocketSettings::default_of(OptionName name) const noexcept {
  const auto as_number = [](std::size_t size) {
    return static_cast<int>(std::min<std::size_t>(size, std::numeric_limits<int>::max()));
  };
  if (name == OptionName{SOL_SOCKET, SO_RCVBUF}) return as_number(receive_buffer_size);
  if (name == OptionName{SOL_SOCKET, SO_SNDBUF}) return as_number(send_buffer_size);
  if (name == OptionName{SOL_SOCKET, SO_KEEPALIVE}) return connection.keepalive.count() > 0 ? 1 : 0;
  return name == OptionName{IPPROTO_TCP, TCP_NODELAY} ? 1 : 0;
}

}  // namespace asio_rdma::detail
