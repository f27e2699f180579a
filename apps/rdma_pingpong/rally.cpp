#include "rdma_pingpong/rally.hpp"

#include <unistd.h>

#include <boost/asio/use_awaitable.hpp>
#include <boost/system/system_error.hpp>

#include "rdma_pingpong/payload.hpp"

namespace programs {
namespace {

std::string sizes_differ(const std::string& how) {
  return "the sizes differ: " + how + "; give both ends the same -s";
}

std::string explain_transfer(error_code error, const asio_rdma::Connection& connection) {
  if (error != asio_rdma::error::message_too_large) return explain(error, connection);
  return sizes_differ(connection.diagnostic());
}

std::runtime_error failed_round(std::uint64_t round, const PingpongOptions& options,
                                const std::string& reason) {
  return std::runtime_error("round trip " + std::to_string(round) + " of " +
                            std::to_string(options.iterations) + " failed: " + reason);
}

}  // namespace

Rally::Rally(const asio_rdma::ProtectionDomain& domain, const PingpongOptions& options,
             Watchdog& watchdog)
    : options_(options), watchdog_(watchdog) {
  if (!options.server) return;
  // A server with -c expects the marks that ibv_rc_pingpong's client makes.
  const auto page_size = static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  payload_ = make_payload(options.size, options.check ? std::optional(page_size) : std::nullopt);
  region_ = asio_rdma::MemoryRegion(domain, asio::buffer(payload_));
}

asio::awaitable<void> Rally::play(asio_rdma::Connection& connection) {
  watchdog_.watch(
      "the peer is silent; it has died, or its -s, -m or -n differs, or its GID is out of reach");
  std::uint64_t round = 1;
  try {
    for (; round <= options_.iterations; ++round) {
      if (options_.server) {
        co_await ping(connection);
      } else {
        co_await pong(connection);
      }
      watchdog_.note_progress();
    }
  } catch (const boost::system::system_error& error) {
    throw failed_round(round, options_, explain_transfer(error.code(), connection));
  } catch (const std::runtime_error& error) {
    throw failed_round(round, options_, error.what());
  }
}

asio::awaitable<void> Rally::ping(asio_rdma::Connection& connection) {
  co_await connection.async_send(region_.buffer());
  inspect(co_await connection.async_receive_message());
}

asio::awaitable<void> Rally::pong(asio_rdma::Connection& connection) {
  const asio_rdma::Message message = co_await connection.async_receive_message();
  inspect(message);
  co_await connection.async_send(message.data());
}

void Rally::inspect(const asio_rdma::Message& message) {
  const std::string_view bytes(static_cast<const char*>(message.data().data()),
                               message.data().size());
  if (bytes.size() != options_.size) {
    throw std::runtime_error(sizes_differ("the peer sent " + std::to_string(bytes.size()) +
                                          " bytes, not " + std::to_string(options_.size)));
  }
  if (!options_.check) return;
  if (payload_.empty()) payload_ = infer_payload(bytes);
  check_payload(bytes, payload_);
}

}  // namespace programs
