#pragma once

#include <asio_rdma/memory_region.hpp>
#include <asio_rdma/message.hpp>
#include <cstdint>
#include <functional>
#include <vector>

#include "common/pattern.hpp"
#include "rdma_client/dialer.hpp"
#include "rdma_client/glimpse.hpp"
#include "rdma_client/meter.hpp"

namespace programs {

/// The timed loop of one connection. It allocates nothing once it runs.
///
/// It has as many lanes as the depth, and each lane does one operation after another. A failure or
/// a wrong byte is thrown from the context.
class Workload {
 public:
  /// Registers its memory. `link` and `meter` must outlive it.
  Workload(Link& link, Meter& meter, std::uint64_t count);
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// Closes the connection, so that no operation outlives the memory.
  ~Workload() { link_.connection.close(); }

  void start(std::function<void()> on_end);

  [[nodiscard]] const Glimpses& glimpses() const { return glimpses_; }

 private:
  struct Lane {
    boost::asio::mutable_buffer bytes;
    asio_rdma::RemoteBuffer remote;
    std::uint64_t iteration = 0;
    Clock::time_point begun;
    asio_rdma::Message echo;
    unsigned awaited = 0;
  };

  void begin(Lane& lane);
  void send(Lane& lane);
  void join_echo(Lane& lane);
  void write(Lane& lane);
  void read_back(Lane& lane);
  void read(Lane& lane);
  void atomic(Lane& lane);
  void stop_clock(Lane& lane) { lane.begun = meter_.time_round_trip(lane.begun); }
  void check_and_finish(Lane& lane, const Pattern& expected);
  void finish(Lane& lane);

  void fill(Lane& lane);
  void wipe(Lane& lane);
  [[nodiscard]] Pattern pattern_of(const Lane& lane) const;
  [[noreturn]] void fail(asio_rdma::error_code error) const;

  Link& link_;
  const Request request_;
  Meter& meter_;
  std::uint64_t count_;
  asio_rdma::MemoryRegion memory_;
  std::vector<Lane> lanes_;
  Glimpses glimpses_;
  std::uint64_t next_iteration_ = 0;
  std::size_t busy_lanes_ = 0;
  std::function<void()> on_end_;
};

}  // namespace programs
