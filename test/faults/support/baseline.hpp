#pragma once

#include "support/bed.hpp"

namespace asio_rdma::test {

/// What the process holds now, for finding leaks on the devices of `addresses`.
class Baseline {
 public:
  explicit Baseline(const std::vector<asio::ip::address>& addresses = {rdma_address()}) {
    // librdmacm has a domain of its own on each device. Once no id is left there, whether that
    // stays depends on what let go of the device last.
    for (const auto& address : addresses) standing_ids_.emplace_back(idle_, Endpoint(address, 0));
    resources_ = settled_resources();
  }

  /// Waits, since on iWARP another thread may still be letting go.
  void check_restored() const {
    std::string now;
    INFO("at first", resources_, ", now", now);
    wait_for([&] { return (now = resources_in_use()) == resources_; });
  }

 private:
  asio::io_context idle_;
  std::vector<Acceptor> standing_ids_;
  std::string resources_;
};

}  // namespace asio_rdma::test
