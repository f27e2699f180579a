#pragma once

#include <asio_rdma/datagram_socket.hpp>
#include <asio_rdma/memory_region.hpp>
#include <boost/asio/steady_timer.hpp>
#include <cstdint>
#include <functional>
#include <vector>

#include "common/pattern.hpp"
#include "rdma_client/dialer.hpp"
#include "rdma_client/glimpse.hpp"
#include "rdma_client/ledger.hpp"
#include "rdma_client/meter.hpp"

namespace programs {

/// The timed loop of one datagram socket. The link's connection only shows that the server lives.
///
/// Each datagram has its number as immediate data, by which its echo is known in any order. A
/// failure or a wrong byte is thrown from the context.
class DatagramWorkload {
 public:
  /// Opens the socket and registers its memory. `link` and `meter` must outlive it.
  DatagramWorkload(Link& link, Meter& meter, const ClientOptions& options);
  DatagramWorkload(const DatagramWorkload&) = delete;
  DatagramWorkload& operator=(const DatagramWorkload&) = delete;

  /// The smaller of the two ends' MTUs.
  [[nodiscard]] std::uint64_t max_size() const;

  /// Looks the server's socket up, which must be done before `start`.
  void resolve(std::function<void()> on_end);

  void start(std::function<void()> on_end);

  [[nodiscard]] const Glimpses& glimpses() const { return glimpses_; }

 private:
  void advance(Clock::time_point now);
  void send();
  void await_echo();
  void take_echo(const asio_rdma::Datagram& echo, Clock::time_point now);
  void await_tick();
  void watch_server();
  void end();
  bool goes_on();

  [[nodiscard]] Pattern pattern_of(std::uint32_t number) const;
  [[noreturn]] void fail(asio_rdma::error_code error) const;

  Link& link_;
  const Request request_;
  Meter& meter_;
  std::uint64_t sends_left_;
  /// From the seed, so that the echoes of an earlier test cannot pass for this one's.
  const std::uint32_t first_number_ = static_cast<std::uint32_t>(request_.seed);
  Ledger ledger_{first_number_};
  asio_rdma::MemoryRegion memory_;  ///< Before the socket, so that no send outlives it.
  std::vector<boost::asio::mutable_buffer> free_buffers_;
  asio_rdma::DatagramSocket socket_;
  asio_rdma::DatagramPeer server_;
  boost::asio::steady_timer ticker_;
  Glimpses glimpses_;
  std::size_t pending_handlers_ = 0;
  bool is_ending_ = false;
  std::function<void()> on_end_;
};

}  // namespace programs
