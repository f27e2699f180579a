#pragma once

#include <asio_rdma/detail/socket_options.hpp>
#include <boost/asio/socket_base.hpp>
#include <optional>
#include <utility>

namespace asio_rdma::detail {

/// The value of an option that every acceptor has, and that none can change.
std::optional<int> fixed_acceptor_option(OptionName name) noexcept;

/// The steps by which a `tcp::acceptor` comes to listen, for the acceptors here. Each of those
/// documents them, and has `is_open()` and a throwing `start_listening(endpoint)`.
///
/// `bind` already listens, since only that shows whether every transport has the port free.
template <class Derived>
class AcceptorSteps : public asio::socket_base {
 public:
  using protocol_type = asio::ip::tcp;
  using endpoint_type = Endpoint;

  void open(const protocol_type& protocol = protocol_type::v4()) {
    throw_error_of("open", [&](error_code& error) { open(protocol, error); });
  }
  void open(const protocol_type& protocol, error_code& error) {
    error = self().is_open() ? error_code(asio::error::already_open) : error_code();
    if (!error) unbound_ = protocol;
  }

  void bind(const Endpoint& local) {
    if (!unbound_) {
      throw boost::system::system_error(
          self().is_open() ? asio::error::invalid_argument : asio::error::bad_descriptor, "bind");
    }
    self().start_listening(local);
    unbound_.reset();
  }
  void bind(const Endpoint& local, error_code& error) {
    catch_into(error, [&] { bind(local); });
  }

  void listen(int /*backlog*/ = max_listen_connections) {
    if (unbound_ || !self().is_open()) bind({unbound_.value_or(protocol_type::v4()), 0});
  }
  void listen(int backlog, error_code& error) {
    catch_into(error, [&] { listen(backlog); });
  }

  template <class Option>
  void set_option(const Option& option) {
    throw_error_of("set_option", [&](error_code& error) { set_option(option, error); });
  }
  template <class Option>
  void set_option(const Option& option, error_code& error) {
    int wanted = 0;
    asio::buffer_copy(asio::buffer(&wanted, sizeof wanted), bytes_of_option(option));
    const OptionName name = name_of_option(option);
    const int value = value_of(name, error);
    // Nobody depends on a port's staying blocked after a restart.
    if (!error && (wanted != 0) != (value != 0) && name != name_of_option(reuse_address())) {
      error = asio::error::operation_not_supported;
    }
  }

  template <class Option>
  void get_option(Option& option) const {
    throw_error_of("get_option", [&](error_code& error) { get_option(option, error); });
  }
  template <class Option>
  void get_option(Option& option, error_code& error) const {
    const int value = value_of(name_of_option(option), error);
    if (!error) asio::buffer_copy(bytes_of_option(option), asio::buffer(&value, sizeof value));
  }

 protected:
  AcceptorSteps() noexcept = default;
  AcceptorSteps(AcceptorSteps&& other) noexcept : unbound_(std::exchange(other.unbound_, {})) {}
  AcceptorSteps& operator=(AcceptorSteps&& other) noexcept {
    unbound_ = std::exchange(other.unbound_, {});
    return *this;
  }
  ~AcceptorSteps() = default;

  /// Between `open` and `bind`.
  [[nodiscard]] bool awaits_bind() const noexcept { return unbound_.has_value(); }
  void undo_open() noexcept { unbound_.reset(); }

  template <class Call>
  static void catch_into(error_code& error, Call call) {
    try {
      error.clear();
      call();
    } catch (const boost::system::system_error& thrown) {
      error = thrown.code();
    }
  }

 private:
  Derived& self() noexcept { return static_cast<Derived&>(*this); }

  int value_of(OptionName name, error_code& error) const noexcept {
    const std::optional<int> value = fixed_acceptor_option(name);
    error = value ? error_code() : asio::error::no_protocol_option;
    if (!static_cast<const Derived&>(*this).is_open()) error = asio::error::bad_descriptor;
    return value.value_or(0);
  }

  std::optional<protocol_type> unbound_;
};

}  // namespace asio_rdma::detail
