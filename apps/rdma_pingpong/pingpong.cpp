#include "rdma_pingpong/pingpong.hpp"

#include <algorithm>
#include <asio_rdma/polling.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/this_coro.hpp>

#include "common/addresses.hpp"
#include "common/numbers.hpp"
#include "common/output.hpp"
#include "rdma_pingpong/exchange.hpp"
#include "rdma_pingpong/rally.hpp"
#include "rdma_pingpong/report.hpp"

namespace programs {
namespace {

asio_rdma::Device choose_device(const std::optional<std::string>& name) {
  const auto candidates = name ? std::vector{find_device(*name)} : asio_rdma::devices();
  if (candidates.empty()) {
    throw std::runtime_error("no RDMA device is usable here; rdma_info says why");
  }
  for (const asio_rdma::Device& device : candidates) {
    if (device.transport() != asio_rdma::Transport::iwarp) return device;
  }
  throw std::runtime_error(candidates.front().name() +
                           " is an iWARP device, and that transport needs rdma_cm to connect; use "
                           "rdma_server and rdma_client");
}

asio_rdma::ConnectionOptions connection_options(const PingpongOptions& options) {
  // ibv_rc_pingpong's receives share one buffer. Ours have one each, so they are capped to fit the
  // usual locked-memory limit. A round trip never uses more than two.
  constexpr std::size_t receive_memory = 2 * mebibyte;
  const std::size_t affordable = std::max<std::size_t>(receive_memory / options.size, 2);
  return {
      .send_depth = 1,
      .receive_depth = std::min(options.receive_depth, affordable),
      .receive_buffer_size = options.size,
      .send_timeout = {},  // The watchdog covers sends too.
      .keepalive = {},     // A probe would end a connection with ibv_rc_pingpong.
  };
}

asio::awaitable<void> meet_and_play(const PingpongOptions& options, Watchdog& watchdog) {
  const asio::any_io_executor executor = co_await asio::this_coro::executor;
  const asio_rdma::ProtectionDomain domain = choose_device(options.device).default_domain();
  Rally rally(domain, options, watchdog);
  asio_rdma::DirectConnector connector(executor, domain, options.direct,
                                       connection_options(options));
  print_result(local_address_line(connector.local_address()));

  const auto exchange = options.server ? exchange_as_client : exchange_as_server;
  Peer peer = co_await exchange(connector, options, watchdog);
  print_result(remote_address_line(peer.address));

  const auto start = std::chrono::steady_clock::now();
  co_await rally.play(peer.connection);
  print_result(result_lines(options, std::chrono::steady_clock::now() - start));
}

}  // namespace

void run_pingpong(const PingpongOptions& options) {
  asio::io_context context(1);
  if (!options.events) asio_rdma::set_polling(context, asio_rdma::Polling::busy());
  start_trace(context, options.trace);
  asio::signal_set signals(context, SIGINT, SIGTERM);
  signals.async_wait([](error_code, int) { throw std::runtime_error("interrupted"); });
  Watchdog watchdog(context, options.timeout);
  asio::co_spawn(context, meet_and_play(options, watchdog), [&](std::exception_ptr failure) {
    if (failure) std::rethrow_exception(failure);
    context.stop();
  });
  context.run();
}

}  // namespace programs
