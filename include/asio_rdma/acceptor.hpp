#pragma once

#include <asio_rdma/basic_acceptor.hpp>
#include <asio_rdma/connect_request.hpp>
#include <asio_rdma/connection.hpp>

namespace asio_rdma {

/// Listens for `Connection`s.
class Acceptor : public BasicAcceptor<Acceptor, Connection, ConnectionOptions> {
 public:
  /// For queries only. Null once closed. It changes when the acceptor follows its address.
  using native_handle_type = rdma_cm_id*;

  using BasicAcceptor::BasicAcceptor;

  /// Waits for a client's request, so that the program can look at the client before it accepts.
  ///
  /// @par Completion
  /// `void(error_code, ConnectRequest)`. After a failure of this end, such as
  /// `error::address_not_rdma` or `error::device_removed`, the request has the `diagnostic()`.
  /// @par Cancellation
  /// Total: no client is lost.
  template <detail::TokenFor<ConnectRequest> Token = asio::deferred_t>
  auto async_next_request(Token&& token = {}) {
    return detail::initiate<detail::OperationWith<ConnectRequest>, ConnectRequest>(
        io_, std::forward<Token>(token), [this](detail::OperationWith<ConnectRequest>& operation) {
          start_next_request(operation);
        });
  }

  [[nodiscard]] native_handle_type native_handle() const noexcept;

 private:
  void start_next_request(detail::OperationWith<ConnectRequest>& operation);
};

}  // namespace asio_rdma
