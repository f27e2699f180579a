#pragma once

#include <asio_rdma/fallback_options.hpp>
#include <optional>

#include "socket/shared_port_dialer.hpp"
#include "socket/tcp_dialer.hpp"

namespace asio_rdma::detail {

/// A socket's connect, by the transports that its policy allows. With both, TCP begins when RDMA
/// has failed or has had its head start, and the first to connect wins.
///
/// A part of an `IoObject`; destroying it cancels it.
class TransportRace {
 public:
  TransportRace(IoObject& owner, Destination server, SetupPlan plan, const FallbackOptions& options,
                TcpSocket opened);

  void start();
  /// For each visit of the owner. Gives the outcome, once there is one.
  std::optional<SetupResult> advance();

  /// The address, of those that the program named, which led to `remote`.
  [[nodiscard]] Endpoint name_for(const Endpoint& remote) const;

 private:
  /// RDMA is skipped toward a server that was silent, and is the last resort if TCP is refused.
  enum class RdmaAttempt { usual, skipped, last_resort };

  void find_addresses();
  void start_transports();
  void start_rdma();
  void look_at_rdma();
  std::optional<SetupResult> race();
  SetupResult won_by_tcp();
  [[nodiscard]] Failure explain_silence() const;
  [[nodiscard]] Failure explain_failure() const;

  IoObject& owner_;
  Destination server_;
  SetupPlan plan_;
  FallbackOptions options_;
  /// For the `TcpDialer`.
  TcpSocket opened_;
  /// All that `rdma_only` needs.
  std::optional<RdmaDialer> dialer_;

  Clock::time_point end_;
  Deadline timeout_;
  bool is_late_ = false;
  BlockingCall look_up_;
  /// Of what comes before the transports.
  std::optional<Failure> failure_;

  std::optional<SharedPortDialer> rdma_;
  Clock::time_point rdma_began_;
  /// Set for as long as RDMA has its head start.
  Deadline next_look_;
  // As of the last look.
  bool awaits_answer_ = false;
  std::uint64_t answers_ = 0;
  Clock::duration silence_{};
  RdmaAttempt attempt_ = RdmaAttempt::usual;
  /// Why RDMA has failed, or was not tried.
  std::optional<Failure> reason_;
  std::optional<Endpoint> silent_;
  std::optional<TcpDialer> tcp_;
};

}  // namespace asio_rdma::detail
