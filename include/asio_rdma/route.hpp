#pragma once

#include <asio_rdma/connection.hpp>
#include <asio_rdma/detail/pending_setup.hpp>
#include <string>

namespace asio_rdma {

/// The way to a server, found but not yet taken: the device is known, and nothing has been sent.
///
/// It lets a client register memory and put the key into its request's private data.
class Route {
 public:
  using executor_type = asio::any_io_executor;

  /// Leads nowhere. Connecting gives `bad_descriptor`.
  Route() noexcept = default;

  [[nodiscard]] executor_type get_executor() const noexcept { return setup_.io.executor; }
  [[nodiscard]] Device device() const noexcept { return setup_.device; }
  [[nodiscard]] Endpoint local_endpoint() const noexcept { return setup_.local; }
  [[nodiscard]] Endpoint remote_endpoint() const noexcept { return setup_.remote; }

  /// Why no route was found, with the figures. Empty if one was.
  [[nodiscard]] std::string diagnostic() const { return setup_.diagnostic; }

  /// What `async_connect` uses unless it is given other options. At first the `Connector`'s. The
  /// route has already fixed `tuning.type_of_service`.
  [[nodiscard]] ConnectionOptions& options() noexcept { return setup_.options; }
  [[nodiscard]] const ConnectionOptions& options() const noexcept { return setup_.options; }

  /// Puts the connection into `domain`, which must be of `device()`, in place of the default one.
  void use_domain(const ProtectionDomain& domain) { setup_.use_domain(domain); }
  void use_domain(const ProtectionDomain& domain, error_code& error);

  /// Connects, with `options`. This uses the route up, and it need not outlive the operation.
  ///
  /// @par Completion
  /// `void(error_code, Connection)`, as for `Connector::async_connect`. `bad_descriptor` if the
  /// route is used up.
  /// @par Cancellation
  /// Terminal and partial: the server may have seen the request.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_connect(const ConnectionOptions& options, Token&& token = {}) {
    return setup_.async_proceed(setup_.io, options, std::forward<Token>(token));
  }

  /// The same, with `options()`.
  template <detail::TokenFor<Connection> Token = asio::deferred_t>
  auto async_connect(Token&& token = {}) {
    return async_connect(setup_.options, std::forward<Token>(token));
  }

 private:
  friend detail::Internals;
  detail::PendingSetup setup_;
};

}  // namespace asio_rdma
