#pragma once

#include <memory>

#include "engine/io_object.hpp"

namespace asio_rdma::detail {

/// Waits in Asio until a socket is readable or writable, and then requests its owner's visit.
///
/// A `Watch` waits while any operation of the context is pending. This waits only when it is told.
class Readiness {
 public:
  /// It does not own `descriptor`, and must end before that is closed.
  Readiness(IoObject& owner, int descriptor);
  Readiness(const Readiness&) = delete;
  Readiness& operator=(const Readiness&) = delete;
  ~Readiness();

  /// A wait counts as the context's work, so one that is no longer wanted is cancelled.
  void want(bool to_read, bool to_write) {
    if (to_read != reading.is_waiting || to_write != writing.is_waiting) change(to_read, to_write);
  }

  struct Direction {
    /// Set when a wait ends. The owner clears it when it expects a call to block.
    bool is_ready = true;
    bool is_waiting = false;
  };
  Direction reading;
  Direction writing;

 private:
  struct Shared;

  void change(bool to_read, bool to_write);
  void start_wait(Direction Readiness::*direction);

  IoObject& owner_;
  /// With the waits' handlers, which can come after the end of this object.
  std::shared_ptr<Shared> shared_;
};

}  // namespace asio_rdma::detail
