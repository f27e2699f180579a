#pragma once

#include <memory>
#include <optional>

#include "connection/established.hpp"

namespace asio_rdma::detail {

/// Where an acceptor's clients come from. A part of an `IoObject`, whose visit it requests when it
/// has one.
class ClientSource {
 public:
  /// What the acceptor's pending accepts ask for.
  struct Demand {
    std::size_t accepts = 0;
    /// As `SetupPlan::serving`, for a handshake that stands for an accept and for one beyond those.
    std::shared_ptr<Engine> serving{};
    std::shared_ptr<Engine> serving_ahead{};
  };

  virtual ~ClientSource() = default;

  /// Begins the handshakes that the backlog allows.
  virtual void advance(const Demand& demand) = 0;
  /// Whether an accept would complete at once.
  virtual bool has_client() = 0;
  /// The engine whose lock `take_client` needs too, for an accept that names `wanted`. Null if no
  /// client is ready.
  virtual std::shared_ptr<Engine> engine_of_next(const std::shared_ptr<Engine>& wanted) = 0;
  /// A connection, or a failure for the accept to report. Nothing if the client has gone.
  virtual std::optional<SetupResult> take_client(const std::shared_ptr<Engine>& wanted) = 0;
  /// False where a client that fails here comes again by another source.
  [[nodiscard]] virtual bool reports_failures() const noexcept { return true; }
};

}  // namespace asio_rdma::detail
