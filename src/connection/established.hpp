#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/device.hpp>
#include <asio_rdma/endpoint.hpp>
#include <memory>
#include <optional>

#include "connection/upper_layer.hpp"
#include "engine/tracer.hpp"
#include "engine/unique_descriptor.hpp"
#include "transfer/queues.hpp"

namespace asio_rdma::detail {

/// What is known of a connection once its handshake is over. It never changes afterwards.
struct ConnectionInfo {
  Endpoint local;
  Endpoint remote;
  Device device;
  PrivateData peer_private_data;
};

enum class Role : bool { client, server };

/// All that a successful handshake hands over. The members end in the order that verbs needs.
struct Established {
  Role role = Role::client;
  ConnectionOptions options{};
  Tracer tracer{};
  /// The reads in flight that the two ends agreed on.
  std::size_t read_depth = 0;
  std::shared_ptr<Domain> domain{};
  std::unique_ptr<ProtocolMemory> memory{};
  /// Null without rdma_cm.
  std::shared_ptr<verbs::CmId> id{};
  std::unique_ptr<Queues> queues{};
  /// The index of the local address's interface. 0 unless the address needs a scope, or the
  /// connection's TCP socket must be looked up and may be bound to that interface.
  unsigned interface = 0;
  /// The peer has disconnected already. Its messages may still be in the completion queue.
  bool peer_has_left = false;
  /// The server may still be in an `rdma_accept` that overlooks what arrives: see `AcceptWait`.
  bool server_may_be_accepting = false;
  /// Without rdma_cm, what the id would tell.
  struct DirectPath {
    std::uint8_t port = 0;
    std::size_t mtu = 0;
  } direct_path{};
};

/// How a connect or an accept turned out. It is taken with the lock of `engine`.
struct SetupResult {
  /// The engine that the new object must live on.
  std::shared_ptr<Engine> engine;
  /// Whether that is the engine of the executor that the program named.
  bool on_named_context = true;
  ConnectionInfo info{};
  /// One of these three is set. Only a socket falls back to TCP.
  std::optional<Failure> failure{};
  std::optional<Established> established{};
  UniqueDescriptor tcp{};
  error_code fallback_reason{};
};

}  // namespace asio_rdma::detail
