#pragma once

#include <sys/socket.h>

#include <asio_rdma/endpoint.hpp>
#include <asio_rdma/error.hpp>
#include <optional>
#include <string>
#include <vector>

namespace asio_rdma::detail {

/// Which option, in `setsockopt`'s terms.
struct OptionName {
  int level;
  int name;

  friend bool operator==(const OptionName&, const OptionName&) = default;
};

template <class Option>
OptionName name_of_option(const Option& option,
                          const asio::ip::tcp& protocol = asio::ip::tcp::v4()) {
  return {option.level(protocol), option.name(protocol)};
}

/// Mutable if `option` is.
template <class Option>
auto bytes_of_option(Option& option, const asio::ip::tcp& protocol) {
  if constexpr (std::is_const_v<Option>) {
    return asio::const_buffer(option.data(protocol), option.size(protocol));
  } else {
    return asio::mutable_buffer(option.data(protocol), option.size(protocol));
  }
}

/// The options that the program has set. They are kept, since there may be no kernel's socket to
/// hold them: not yet, or never.
class SocketOptions {
 public:
  struct Entry {
    OptionName name;
    std::string bytes;
  };

  /// Whether it means something on every transport.
  static bool is_usual(OptionName name) noexcept;
  /// False for Asio's own options, and for `linger`, which would make closing block.
  static bool is_for_kernel(OptionName name) noexcept;

  error_code set(OptionName name, asio::const_buffer value);
  /// For a usual option. Shrinks `value` to the option's size.
  void get(OptionName name, asio::mutable_buffer& value, int if_unset) const noexcept;
  /// The option's first number, if it has been set.
  [[nodiscard]] std::optional<int> number_of(OptionName name) const noexcept;
  /// Adds those of the usual options of `acceptor` that have not been set here.
  void inherit(const SocketOptions& acceptor);

  [[nodiscard]] const std::vector<Entry>& entries() const noexcept { return entries_; }
  [[nodiscard]] bool aborts_at_close() const noexcept;

 private:
  [[nodiscard]] const Entry* find(OptionName name) const noexcept;

  std::vector<Entry> entries_;
};

}  // namespace asio_rdma::detail
