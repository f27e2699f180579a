#pragma once

#include "socket/carrier.hpp"

namespace asio_rdma::detail {

/// What a `MessageSocket` needs of its carrier, beyond what a `Stream` does.
class MessageCarrier {
 public:
  /// Drops the message that a handler was last told of. False if that has been taken already.
  virtual bool skip() noexcept = 0;
  /// Null if there is none.
  [[nodiscard]] virtual std::shared_ptr<Domain> domain() const noexcept = 0;

 protected:
  ~MessageCarrier() = default;
};

}  // namespace asio_rdma::detail
