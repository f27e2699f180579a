#include "rdma_client/large_message.hpp"

#include "common/numbers.hpp"
#include "common/output.hpp"
#include "common/ticker.hpp"
#include "rdma_client/workload.hpp"

namespace programs {

void try_large_message(EventLoop& loop, Dialer& dialer, const ClientOptions& options,
                       const asio_rdma::Port& port) {
  // TCP cuts iWARP's packets, at up to a jumbo frame.
  const bool is_iwarp = port.transport == asio_rdma::Transport::iwarp;
  const Request request{.verify = true, .size = is_iwarp ? 16 * kibibyte : 2 * port.mtu};
  const std::string message = "a message of " + format_size(request.size);
  Link link;
  const auto on_link = [&](Link made) {
    link = std::move(made);
    loop.end_task();
  };
  // A server that is short of memory says nothing about the link.
  dialer.dial(request, on_link, [&](const std::string& reason) {
    say(message + " was not tried: " + reason);
    loop.end_task();
  });
  loop.run(1);
  if (!link.is_ours) return;

  Meter meter;
  Workload workload(link, meter, 1);
  const auto limit = options.timeout.value_or(std::chrono::seconds(10));
  try {
    const Ticker deadline(loop.context(), limit, [limit] {
      throw std::runtime_error("no echo within " + format_seconds(limit));
    });
    workload.start([&] { loop.end_task(); });
    loop.run(1);
  } catch (const Interrupted&) {
    throw;
  } catch (const std::runtime_error& error) {
    throw std::runtime_error(
        "small messages pass, but " + message + " does not (" + error.what() +
        "). Unless the link loses many packets, it drops the full ones: this port's MTU is " +
        std::to_string(port.mtu) + ", so compare the MTUs of both ends and of each switch");
  }
  link.connection.async_disconnect([&](error_code) { loop.end_task(); });
  loop.run(1);
}

}  // namespace programs
