#pragma once

#include <asio_rdma/fallback_options.hpp>
#include <memory>
#include <optional>

#include "engine/watch.hpp"
#include "setup/accept_queue.hpp"
#include "socket/rdma_listeners.hpp"
#include "socket/tcp_socket.hpp"

namespace asio_rdma::detail {

/// What stands behind a socket's acceptor that serves TCP, and under `prefer_rdma` RDMA too. The
/// two listen apart on one port number, and negotiate nothing.
class DualAcceptor final : public IoObject {
 public:
  /// Binds and listens, or throws a `Failure`. Takes the lock.
  static std::shared_ptr<DualAcceptor> listen(const IoExecutor& io, const Endpoint& local,
                                              const SetupPlan& plan,
                                              const FallbackOptions& options);

  explicit DualAcceptor(std::shared_ptr<Engine> engine);

  /// Takes the lock.
  void start_accept(Operation& operation, std::shared_ptr<Engine> wanted, AcceptQueue::Adopt adopt);

  void close() { stop(asio::error::operation_aborted, asio::error::bad_descriptor); }
  [[nodiscard]] bool is_open() const noexcept { return static_cast<bool>(tcp_); }
  [[nodiscard]] error_code rdma_status() const noexcept;
  /// It never changes, and so needs no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override { stop(failure.code(), failure.code()); }

 private:
  void listen_on_both(const Endpoint& local, const SetupPlan& plan, std::uint16_t iwarp_port,
                      const std::optional<RdmaListeners::Survey>& survey);
  void catch_up() override;
  /// The listener whose turn it is. Null if it is TCP's, or nobody's.
  Listener* next_listener();
  /// The engine whose lock the next hand-over needs too. Null if there is nothing to hand over.
  std::shared_ptr<Engine> next_target();
  bool tcp_client_may_wait() noexcept { return tcp_watch_ && tcp_watch_->is_readable(); }
  void hand_over_tcp_client();
  void hand_over_from(Listener& listener);
  void stop(error_code for_pending, error_code for_later);

  Endpoint local_;
  TcpSocket tcp_;
  std::optional<Watch> tcp_watch_;
  std::optional<RdmaListeners> rdma_;
  /// Stands in for the status of `rdma_`, where there is none.
  error_code why_no_rdma_ = error::tcp_by_policy;
  bool is_turn_of_tcp_ = false;
  bool awaits_other_lock_ = false;
  error_code stopped_;
  AcceptQueue accepts_;
};

}  // namespace asio_rdma::detail
