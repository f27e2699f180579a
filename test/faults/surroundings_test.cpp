// What else goes on in a server's process and on its host: limits, users, ports, and the exit.

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>

#include "faults/support/child.hpp"
#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

/// Takes all of the process's descriptors but `spare`, for as long as it lives.
class DescriptorHog {
 public:
  explicit DescriptorHog(std::size_t spare) {
    const rlimit few{128, 128};
    REQUIRE(setrlimit(RLIMIT_NOFILE, &few) == 0);
    for (int taken = 0; (taken = open("/dev/null", O_RDONLY | O_CLOEXEC)) >= 0;) {
      taken_.push_back(taken);
    }
    keep(taken_.size() - spare);
  }
  DescriptorHog(const DescriptorHog&) = delete;
  DescriptorHog& operator=(const DescriptorHog&) = delete;
  ~DescriptorHog() { keep(0); }

 private:
  void keep(std::size_t count) {
    for (; taken_.size() > count; taken_.pop_back()) close(taken_.back());
  }

  std::vector<int> taken_;
};

[[maybe_unused]] void check_names_the_limit(error_code error, const std::string& diagnostic) {
  CHECK_MESSAGE(error == asio::error::no_descriptors, diagnostic);
  CHECK_CONTAINS(diagnostic, "limit of 128 descriptors");
  CHECK_CONTAINS(diagnostic, "ulimit -n");
}

[[maybe_unused]] void check_server_at_the_limit(const char* address) {
  if (!in_new_process_with("TEST_AT_THE_LIMIT")) return;
  Bed bed;
  Acceptor acceptor(bed.io, {asio::ip::make_address(address), 0});
  const auto peer = std::filesystem::read_symlink("/proc/self/exe").replace_filename("test_peer");
  for (std::size_t spare = 0;; spare += 2) {
    REQUIRE(spare < 10);
    const Child client({peer, "receive", rdma_address().to_string(),
                        std::to_string(acceptor.local_endpoint().port())});
    const DescriptorHog hog(spare);
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    if (bed.await(accepted).error() == success && spare != 0) break;
    check_names_the_limit(accepted.error(), accepted.result().diagnostic());
  }
}

/// Connects, exchanges a message and disconnects, as the destructor of a global might.
struct LastWords {
  LastWords() = default;
  LastWords(const LastWords&) = delete;
  LastWords& operator=(const LastWords&) = delete;
  ~LastWords() {  // NOLINT(bugprone-exception-escape): the test fails either way.
    if (!speak()) _exit(1);
  }

  [[nodiscard]] bool speak() const {
    asio::io_context io;
    Acceptor acceptor(io, {address, 0});
    Connector connector(io);
    Connection client;
    Connection server;
    int successes = 0;
    const auto count = [&](error_code error, auto&&...) { successes += error ? 0 : 1; };
    acceptor.async_accept([&](error_code, Connection accepted) {
      server = std::move(accepted);
      server.async_receive_message(count);
    });
    connector.async_connect(acceptor.local_endpoint(), [&](error_code, Connection connected) {
      client = std::move(connected);
      client.async_send(asio::buffer("bye"), count);
      client.async_disconnect(count);
    });
    io.run();
    return successes == 3 && Device().name().empty();
  }

  asio::ip::address address = rdma_address();
};

}  // namespace

// UndefinedBehaviorSanitizer needs a pipe to check an object's type, and reports one without it.
#ifndef __SANITIZE_ADDRESS__

TEST_CASE("a first connect at the descriptor limit names that limit, and leaves no harm") {
  if (!in_new_process_with("TEST_AT_THE_LIMIT")) return;
  Bed bed;
  bed.run_for(0s);  // Asio opens its own descriptors.
  for (std::size_t spare = 0;; ++spare) {
    REQUIRE(spare < 16);
    const DescriptorHog hog(spare);
    const Outcome<Connection> connected = bed.connect({rdma_address(), 7471});
    if (connected.error() == asio::error::connection_refused && spare != 0) break;
    check_names_the_limit(connected.error(), connected.result().diagnostic());
  }
  Pair().check_usable();
}

TEST_CASE("listening and listing devices at the descriptor limit name that limit too") {
  if (!in_new_process_with("TEST_AT_THE_LIMIT")) return;
  Bed bed;
  bed.run_for(0s);
  const std::array<std::function<bool()>, 3> uses{
      [] { return !devices().empty(); },
      [&] {
        return StreamAcceptor(bed.io, {rdma_address(), 0}).is_open();
      },
      [&] { return !rdma_device().addresses().empty(); }};
  for (const auto& use : uses) {
    for (std::size_t spare = 0;; ++spare) {
      REQUIRE(spare < 16);
      const DescriptorHog hog(spare);
      const Thrown thrown = thrown_by([&] { return CHECK(use()), 0; });
      if (thrown.code == success && spare != 0) break;
      check_names_the_limit(thrown.code, thrown.what);
    }
  }
  Pair().check_usable();
}

TEST_CASE("a wildcard server at the descriptor limit hears of its first client, and recovers") {
  check_server_at_the_limit("0.0.0.0");
}

TEST_CASE("a loopback server at the descriptor limit does not take its client for a stranger") {
  check_server_at_the_limit("127.0.0.1");
}

#endif

TEST_CASE("after a change of user, a listener and a client fail and name that change") {
  // librdmacm does not free an id that the kernel refuses to destroy.
  if (!in_new_process_with("TEST_CHANGING_USER", "LSAN_OPTIONS=detect_leaks=0")) return;
  Bed server;
  Acceptor acceptor(server.io, {rdma_address(), 0});
  Bed client;
  bool has_asked = false;
  set_trace(client.io, [&](const TraceEvent& event) { has_asked |= event.name == "rdma_connect"; });
  Connector connector(client.io);
  connector.async_connect(acceptor.local_endpoint(), [](error_code, Connection) {});
  client.run_until([&] { return has_asked; });

  REQUIRE(setuid(65534) == 0);
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  for (const auto& outcome : {server.await(accepted), client.connect(acceptor.local_endpoint())}) {
    CHECK(outcome.error() == error::user_changed);
    CHECK_CONTAINS(outcome.error().message(), "changed its user");
    CHECK_CONTAINS(outcome.result().diagnostic(), "as user 65534, and user 0");
  }
  CHECK_FALSE(acceptor.is_open());
}

TEST_CASE_FIXTURE(Bed, "a port that a TCP service has is blamed on TCP, and only on iWARP") {
  const asio::ip::tcp::acceptor service(io, {asio::ip::address_v4::any(), 0});
  for (const auto& address : {rdma_address(), asio::ip::address(), asio::ip::make_address("::")}) {
    const Endpoint taken(address, service.local_endpoint().port());
    const Thrown thrown = thrown_by([&] { return Acceptor(io, taken); });
    CHECK(thrown.code == (on_iwarp() ? asio::error::address_in_use : success));
    if (on_iwarp()) CHECK_CONTAINS(thrown.what, "a TCP socket has that port");
  }
  const Acceptor first(io, {rdma_address(), 0});
  CHECK_CONTAINS(thrown_by([&] { return Acceptor(io, first.local_endpoint()); }).what,
                 "rdma resource show cm_id");

  const auto connected =
      connect({rdma_address(), service.local_endpoint().port()}, {.connect_timeout = 2s});
  CHECK_CONTAINS(connected.result().diagnostic(), on_iwarp() ? "TCP service" : "no RDMA server");
}

TEST_CASE_FIXTURE(Bed, "a client that the server's kernel turns away is not sent to a log") {
  const Acceptor acceptor(io, {asio::ip::address_v4::any(), 0});
  const auto connected = connect({rdma_address6(), acceptor.local_endpoint().port()});
  const std::string diagnostic = connected.result().diagnostic();
  CHECK_CONTAINS(diagnostic,
                 on_iwarp() ? "no RDMA server listens" : "0.0.0.0, which takes no IPv6");
  CHECK_MESSAGE(diagnostic.find(" log") == std::string::npos, diagnostic);
}

TEST_CASE("the destructor of a global can connect and disconnect, after an earlier connection") {
  if (!in_new_process_with("TEST_AT_EXIT")) return;
  // Older than all that the library makes at its first use, and so destroyed after it.
  static const LastWords global;
  CHECK(global.speak());
}

}  // namespace asio_rdma::test
