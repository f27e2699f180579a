#pragma once

#include <sys/socket.h>

#include <array>
#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/error.hpp>
#include <boost/system/system_error.hpp>
#include <vector>

namespace asio_rdma::detail {

/// Which option, in `setsockopt`'s terms.
struct OptionName {
  int level;
  int name;

  friend bool operator==(const OptionName&, const OptionName&) = default;
};

template <class Option>
OptionName name_of_option(const Option& option) {
  return {option.level(asio::ip::tcp::v4()), option.name(asio::ip::tcp::v4())};
}

/// Mutable if `option` is.
template <class Option>
auto bytes_of_option(Option& option) {
  const auto protocol = asio::ip::tcp::v4();
  if constexpr (std::is_const_v<Option>) {
    return asio::const_buffer(option.data(protocol), option.size(protocol));
  } else {
    return asio::mutable_buffer(option.data(protocol), option.size(protocol));
  }
}

/// Makes the throwing form of a call from its `error_code&` form.
template <class Call>
void throw_error_of(const char* what, Call call) {
  error_code error;
  call(error);
  if (error) throw boost::system::system_error(error, what);
}

/// Those of the usual options that the program has set. They are kept, since there may be no
/// kernel's socket to hold them: not yet, or never.
class SocketOptions {
 public:
  struct Entry {
    OptionName name;
    std::array<int, 2> numbers;
    std::size_t size;

    [[nodiscard]] asio::const_buffer value() const noexcept { return {numbers.data(), size}; }
  };

  /// The kernel never gets it, since it would make closing block.
  static constexpr OptionName linger_option{SOL_SOCKET, SO_LINGER};

  static bool is_usual(OptionName name) noexcept;

  error_code set(OptionName name, asio::const_buffer value);
  [[nodiscard]] const Entry* find(OptionName name) const noexcept;
  [[nodiscard]] const std::vector<Entry>& entries() const noexcept { return entries_; }
  [[nodiscard]] bool aborts_at_close() const noexcept;

 private:
  std::vector<Entry> entries_;
};

}  // namespace asio_rdma::detail
