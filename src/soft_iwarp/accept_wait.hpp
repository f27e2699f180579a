#pragma once

#include <functional>

#include "engine/deadlines.hpp"
#include "engine/tracer.hpp"
#include "transfer/queues.hpp"

namespace asio_rdma::detail {

/// The last step of a connect on Soft-iWARP: waits until the server's `rdma_accept` has finished.
///
/// The driver replies before it watches its socket. It overlooks what arrives in between until more
/// comes, and drops it if the client leaves. So the client posts an empty READ, which is safe while
/// the server has nothing to transmit, and then empty WRITEs until the READ is answered.
class AcceptWait {
 public:
  /// `done` may destroy this object. It also runs if the queue pair fails, which the connection
  /// then finds out for itself.
  AcceptWait(Queues& queues, Tracer& tracer, std::function<void()> done);
  AcceptWait(const AcceptWait&) = delete;
  AcceptWait& operator=(const AcceptWait&) = delete;
  ~AcceptWait() { queues_.after_next_completion({}, nullptr); }

 private:
  void look();
  /// False once there is nothing to wait for.
  bool go_on();
  void post(bool as_read);

  Queues& queues_;
  Tracer& tracer_;
  std::function<void()> done_;
  Deadline next_write_{[this] { look(); }};
  Clock::duration pause_ = std::chrono::milliseconds(1);
  bool has_posted_ = false;
  std::size_t in_flight_ = 0;
};

}  // namespace asio_rdma::detail
