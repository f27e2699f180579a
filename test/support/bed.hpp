#pragma once

#include <asio_rdma/asio_rdma.hpp>
#include <functional>
#include <optional>

#include "support/outcome.hpp"

namespace asio_rdma::test {

/// From `RDMA_ADDRESS` and `RDMA_ADDRESS6`. Without them the test fails.
asio::ip::address rdma_address();
asio::ip::address rdma_address6();

/// The device of `rdma_address()`.
Device rdma_device();
bool on_iwarp();
/// Whether `ASIO_RDMA_TRANSPORT` has put every socket on TCP.
bool on_tcp();
/// Marks a test that has no meaning there. Suites on TCP leave it out.
inline const doctest::test_suite only_rdma("rdma");

/// On iWARP, counts the test as skipped since the transport lacks `feature`.
bool transport_lacks(std::string_view feature);

/// Each of these counts the test as skipped, if it gives true. A test that may meet
/// hardware assumes nothing of its device, and leaves its machine alone.
bool device_lacks(std::string_view feature, bool present);
bool lacks_datagrams();
bool lacks_ipv6();
/// For a test that changes the network, or names an address that may be somebody's.
bool lacks_own_network();

/// What a client is told of a rejection without private data. Some drivers cannot tell one from a
/// port where nobody listens.
error_code bare_rejection();

/// The output of a shell command, which must succeed.
std::string shell(const std::string& command);

/// How much of each kind this process holds: queue pairs, queues, regions, domains and ids in the
/// kernel, descriptors, and pinned memory. For comparing before with after.
std::string resources_in_use();

/// The same, once the library's threads have ended what earlier connects on iWARP left to them.
std::string settled_resources();

/// For what happens outside the context, such as in the kernel. Fails the test after 30 s.
void wait_for(const std::function<bool()>& condition);

/// A context, with blocking forms of the operations. Each runs the context until it is complete.
struct Bed {
  /// Fails the test if the context runs out of work first.
  void run_until(const std::function<bool()>& condition);

  /// Returns only if nothing is left pending.
  void run_dry();

  /// Where the passing of time is what is tested.
  void run_for(std::chrono::steady_clock::duration time);

  template <class Result>
  Outcome<Result> await(Outcome<Result> outcome) {
    run_until([&] { return outcome.done(); });
    return outcome;
  }

  /// The result of an operation that must succeed.
  template <class Result>
  Result value_of(Outcome<Result> outcome) {
    REQUIRE(await(outcome).error() == success);
    return std::move(outcome.result());
  }

  Sized send(Connection& from, asio::const_buffer bytes, PostOptions options = {});
  Sized write(Connection& from, asio::const_buffer bytes, RemoteBuffer to,
              PostOptions options = {});
  Sized read(Connection& reader, asio::mutable_buffer into, RemoteBuffer from);
  Outcome<Message> receive(Connection& receiver);
  Outcome<> disconnect(Connection& connection);
  Outcome<Connection> connect(const Endpoint& server, const ConnectionOptions& options = {});
  ConnectRequest next_request(Acceptor& acceptor);

  /// Fails the test unless a message gets across in each direction.
  void check_usable(Connection& client, Connection& server);

  asio::io_context io;
};

/// Both ends of a connection, on one context.
struct Pair : Bed {
  struct Path {
    asio::ip::address client;
    asio::ip::address server = rdma_address();
  };

  explicit Pair(const ConnectionOptions& both = {}) : Pair(both, both) {}
  Pair(const ConnectionOptions& client_options, const ConnectionOptions& server_options)
      : Pair(client_options, server_options, Path()) {}
  Pair(const ConnectionOptions& client_options, const ConnectionOptions& server_options,
       const Path& path);

  using Bed::check_usable;
  void check_usable() { check_usable(client, server); }

  Connection client;
  Connection server;
};

constexpr Access all_access = Access::remote_read | Access::remote_write | Access::remote_atomic;

/// A region that holds a copy of `bytes`.
MemoryRegion region_with(const ProtectionDomain& domain, const Bytes& bytes,
                         Access access = all_access);

/// The Soft-iWARP of some kernels lets a peer read any region of the domain. Says so, as a skip.
bool driver_ignores_read_access();

}  // namespace asio_rdma::test
