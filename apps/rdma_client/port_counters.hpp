#pragma once

#include <rdma/rdma_cma.h>

#include <asio_rdma/connection.hpp>
#include <asio_rdma/device.hpp>
#include <thread>

#include "rdma_client/meter.hpp"

namespace programs {

/// 1 for a connection that has already ended.
inline unsigned port_number(const asio_rdma::Connection& connection) {
  const rdma_cm_id* id = connection.native_handle().id;
  return id != nullptr ? id->port_num : 1;
}

/// Tells what the counters of a connection's port have gained since this object was made.
class PortCounters {
 public:
  explicit PortCounters(const asio_rdma::Connection& connection)
      : device_(connection.device()), port_(port_number(connection)), before_(read()) {}

  /// Leaves out the counters that stood still.
  [[nodiscard]] asio_rdma::Counters gains() const {
    // Sooner than this, the kernel would answer from its cache of the first reading.
    if (!before_.empty()) std::this_thread::sleep_until(read_at_ + std::chrono::milliseconds(20));
    asio_rdma::Counters gained;
    for (const auto& [name, value] : read()) {
      const auto old = before_.find(name);
      if (old != before_.end() && value > old->second) gained[name] = value - old->second;
    }
    return gained;
  }

 private:
  [[nodiscard]] asio_rdma::Counters read() const { return device_.counters()[port_]; }

  asio_rdma::Device device_;
  unsigned port_;
  asio_rdma::Counters before_;
  Clock::time_point read_at_ = Clock::now();
};

}  // namespace programs
