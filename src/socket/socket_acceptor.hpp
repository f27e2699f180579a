#pragma once

#include "setup/acceptor_state.hpp"
#include "socket/carrier.hpp"
#include "socket/rdma_listeners.hpp"

namespace asio_rdma::detail {

/// An acceptor of sockets, which listens by the transports that the factory's policy allows. RDMA
/// and TCP listen apart on one port number, and negotiate nothing.
class SocketAcceptor final : public AcceptorState {
 public:
  /// Throws a `Failure`.
  SocketAcceptor(const IoExecutor& io, const asio::ip::tcp& protocol,
                 std::shared_ptr<const CarrierFactory> factory);

  void bind(const Endpoint& local) override;
  void assign(int descriptor) override;
  void listen(int backlog) override;
  void close() override;

  error_code set_option(OptionName name, asio::const_buffer value) override;
  error_code get_option(OptionName name, asio::mutable_buffer& value) const noexcept override;
  [[nodiscard]] int descriptor() const noexcept override { return tcp_.descriptor(); }
  int release_descriptor() override;

  [[nodiscard]] const std::shared_ptr<const CarrierFactory>& factory() const noexcept {
    return factory_;
  }
  [[nodiscard]] const SocketOptions& options() const noexcept { return options_; }

 private:
  class TcpListener;

  void open_tcp_socket();
  void listen_on_both(const Endpoint& wanted, const std::optional<RdmaListeners::Survey>& survey);
  void start_with_tcp(const Endpoint& local, Sources sources, const RdmaListeners* rdma);

  std::shared_ptr<const CarrierFactory> factory_;
  FallbackOptions fallback_;
  SocketOptions options_;
  /// Empty on RDMA alone. The sources must end first.
  TcpSocket tcp_;
};

}  // namespace asio_rdma::detail
