#pragma once

#include <asio_rdma/message_options.hpp>

#include "socket/carrier.hpp"

namespace asio_rdma::detail {

/// What makes a socket a `MessageSocket`.
class MessageFactory final : public CarrierFactory {
 public:
  explicit MessageFactory(const MessageOptions& options) noexcept;

  [[nodiscard]] const MessageOptions& options() const noexcept { return options_; }

  void check_hello(const PrivateData& hello, const verbs::Behaviour& device) const override;
  [[nodiscard]] std::shared_ptr<Domain> domain_on(
      const verbs::DeviceContext::Pointer& device) const override;
  [[nodiscard]] std::unique_ptr<ProtocolMemory> prepare(
      const std::shared_ptr<Domain>& domain) const override;
  [[nodiscard]] std::size_t pinned_bytes() const noexcept override;

  [[nodiscard]] std::unique_ptr<Carrier> start(SocketView& socket,
                                               Established established) const override;
  [[nodiscard]] std::unique_ptr<Carrier> start_on_tcp(SocketView& socket,
                                                      TcpSocket tcp) const override;

 private:
  MessageOptions options_;
};

}  // namespace asio_rdma::detail
