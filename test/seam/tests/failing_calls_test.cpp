// Each call of a connection's life fails in turn.

#include <algorithm>
#include <cerrno>

#include "faults/support/baseline.hpp"
#include "seam/tests/seam.hpp"

namespace asio_rdma::test {
namespace {

/// A listen, a connect, transfers and a close, as far as they get. Every handler must run, and
/// whatever succeeds must be right.
class Lifetime : Bed {
 public:
  /// Each error that the program was given, with its explanation.
  static std::vector<Thrown> failures() {
    Lifetime lifetime;
    const Thrown thrown = thrown_by([&] {
      if (lifetime.set_up()) lifetime.transfer_and_close();
      return 0;
    });
    lifetime.note(thrown.code, thrown.what);
    return lifetime.failures_;
  }

 private:
  static constexpr std::size_t size = 1000;
  // With the tuning that costs calls of its own.
  static constexpr ConnectionOptions options{.receive_depth = 2,
                                             .tuning = {.ack_timeout = 1s, .type_of_service = 32}};

  bool set_up() {
    Acceptor acceptor(io, {rdma_address(), 0}, options);
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    const Outcome<Connection> connected = connect(acceptor.local_endpoint(), options);
    client_ = std::move(connected.result());
    // An acceptor passes over a client that has failed, and would wait for the next.
    if (!succeeded(connected, client_)) acceptor.cancel();
    server_ = std::move(await(accepted).result());
    if (connected.error() && accepted.error() == asio::error::operation_aborted) return false;
    // Without its event channel an acceptor has no connection to carry a diagnostic.
    if (!acceptor.is_open() && !client_.diagnostic().empty()) return false;
    return succeeded(accepted, server_) && !connected.error();
  }

  void transfer_and_close() {
    const ProtectionDomain domain = server_.domain();
    // The connection has ended already, with the removal of its device.
    if (!domain) return note(receive(server_).error(), server_.diagnostic());
    const MemoryRegion target = region_with(domain, Bytes(size));
    const Bytes bytes = pattern(size);
    Bytes fetched(size);
    const Outcome<Message> received;
    const Outcome<> ended;
    const Sized sent;
    const Sized written;
    const Sized read_back;
    server_.async_receive_message(received);
    server_.async_wait_disconnect(ended);
    client_.async_send(asio::buffer(bytes), sent);
    client_.async_write(asio::buffer(bytes), target.remote(), written);
    client_.async_read(asio::buffer(fetched), target.remote(), read_back);

    const bool was_sent = succeeded(sent, client_);
    const bool was_written = succeeded(written, client_);
    if (succeeded(read_back, client_) && was_written) CHECK(fetched == bytes);
    if (was_sent && succeeded(received, server_)) {
      CHECK(bytes_of(std::exchange(received.result(), {}).data()) == bytes);
    }
    succeeded(disconnect(client_), client_);
    client_.close();
    await(received);
    succeeded(ended, server_);
  }

  template <class Result>
  bool succeeded(const Outcome<Result>& outcome, const Connection& connection) {
    const error_code error = await(outcome).error();
    note(error, connection.diagnostic());
    return !error;
  }

  void note(error_code error, const std::string& explanation) {
    if (!error) return;
    CAPTURE(error);
    CAPTURE(explanation);
    CHECK_FALSE(explanation.empty());
    // A deadline would only have covered up a hang, and nobody cancelled.
    CHECK(error != asio::error::timed_out);
    CHECK(error != asio::error::operation_aborted);
    failures_.push_back({error, explanation});
  }

  Connection client_;
  Connection server_;
  std::vector<Thrown> failures_;
};

class Sweep {
 public:
  Sweep() {
    seam_.follow({});
    REQUIRE(Lifetime::failures().empty());
    settled_resources();
    undisturbed_ = seam_.record();
  }

  [[nodiscard]] const auto& calls() const { return undisturbed_.calls; }

  /// Lets the fault strike the first call that it fits, then the second, until none is left.
  void run(seam::Fault fault, const std::function<void(const std::vector<Thrown>&)>& check) {
    CAPTURE(fault.call);
    for (bool struck = true; struck; ++fault.nth) {
      CAPTURE(fault.nth);
      seam_.follow({.fault = fault});
      const std::vector<Thrown> failures = Lifetime::failures();
      // On iWARP another thread may still be destroying them.
      wait_for([&] { return seam_.record().live_objects == undisturbed_.live_objects; });
      struck = seam_.record().faults != 0;
      if (!struck) CHECK(failures.empty());
      if (!failures.empty()) check(failures);
    }
  }

  /// Asks the kernel, which is too slow to do each time.
  void check_nothing_leaked() const { baseline_.check_restored(); }

 private:
  Seam seam_;
  Baseline baseline_;
  seam::Record undisturbed_;
};

std::string all_explanations(const std::vector<Thrown>& failures) {
  std::string text;
  for (const Thrown& failure : failures) text += failure.what + '\n';
  return text;
}

}  // namespace

TEST_CASE_FIXTURE(Sweep, "any one call may fail: the error names the cause, and nothing leaks") {
  for (const char* expected : {"rdma_listen", "rdma_connect", "rdma_accept", "rdma_disconnect",
                               "ibv_reg_mr", "ibv_post_send", "ibv_poll_cq", "ibv_destroy_qp"}) {
    REQUIRE(calls().contains(expected));
  }
  const std::string reason = std::generic_category().message(ENOMEM);
  std::size_t swept = 0;
  for (const auto& entry : calls()) {
    const std::string& call = entry.first;
    run({.call = call, .error = ENOMEM}, [&](const std::vector<Thrown>& failures) {
      const std::string text = all_explanations(failures);
      CHECK_MESSAGE((text.find(call) != text.npos || text.find(reason) != text.npos), text);
    });
    if (++swept % 8 == 0) check_nothing_leaked();
  }
  check_nothing_leaked();
}

TEST_CASE_FIXTURE(Sweep, "the device may be cut off at any call: every verb then gives EIO") {
  run({.call = "ibv_", .error = EIO, .lasting = true}, [](const std::vector<Thrown>& failures) {
    // An acceptor passes over a request on a removed device, so all that shows is a rejection.
    const auto is_removal = [](const Thrown& each) {
      return each.code == error::device_removed || each.code == error::rejected;
    };
    CHECK_MESSAGE(std::any_of(failures.begin(), failures.end(), is_removal),
                  all_explanations(failures));
  });
  check_nothing_leaked();
}

}  // namespace asio_rdma::test
