#pragma once

#include <asio_rdma/detail/pending_setup.hpp>
#include <memory>

#include "setup/handshake.hpp"

namespace asio_rdma::detail {

/// What stands behind a `Route` or a `ConnectRequest`: a handshake that waits for the program.
class HeldHandshake final : public IoObject {
 public:
  /// Fills `setup` in. `handshake` has reported its route or request, or a failure.
  static void lend(std::unique_ptr<Handshake> handshake, std::shared_ptr<Engine> engine,
                   PendingSetup& setup);

  HeldHandshake(std::shared_ptr<Engine> engine, std::unique_ptr<Handshake> handshake) noexcept;

  void use_domain(std::shared_ptr<Domain> domain);
  void reject(const PrivateData& data);
  /// The program has dropped it.
  void abandon() noexcept;
  /// Takes the lock.
  void proceed(ConnectOperation& operation, const IoExecutor& serving,
               const ConnectionOptions& options);

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  void on_visit() override;
  void hand_over();
  void finish(error_code error);
  void require_unused() const;

  /// Empty once it has been used up.
  std::unique_ptr<Handshake> handshake_;
  std::shared_ptr<Domain> domain_;
  std::shared_ptr<Engine> serving_;
  ConnectOperation* operation_ = nullptr;
  bool has_outcome_ = false;
};

}  // namespace asio_rdma::detail
