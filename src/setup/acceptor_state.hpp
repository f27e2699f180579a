#pragma once

#include <asio_rdma/acceptor.hpp>
#include <list>
#include <memory>
#include <unordered_map>

#include "setup/listener.hpp"

namespace asio_rdma::detail {

/// What stands behind every acceptor: its sources of clients, which take turns, and the operations
/// that wait for those.
class AcceptorState final : public IoObject {
 public:
  using RequestOperation = OperationWith<ConnectRequest>;
  /// Makes the program's object of a handshake's result, and gives the operation's error.
  using Adopt = std::function<error_code(SetupResult)>;
  using Sources = std::list<std::unique_ptr<ClientSource>>;

  /// Listens by RDMA alone, or throws a `Failure`. Takes the lock.
  static std::shared_ptr<AcceptorState> listen(const IoExecutor& io, const Endpoint& local,
                                               SetupPlan plan);
  /// Completes `operation` if `acceptor` is null, or `peer_is_open`. `peer_io` names the context
  /// that is to serve the client. Takes the lock.
  template <class Function>
  static void start_accept(const std::shared_ptr<AcceptorState>& acceptor, const IoExecutor& io,
                           Operation& operation, bool peer_is_open, const IoExecutor& peer_io,
                           Function adopt) {
    if (peer_is_open) return complete_alone(io, operation, asio::error::already_open);
    if (!acceptor) return complete_alone(io, operation, asio::error::bad_descriptor);
    std::list<Accept> accept;
    const auto make = [&] { accept.push_back({&operation, engine_of(peer_io.executor), adopt}); };
    if (prepare(io, operation, make)) acceptor->add(std::move(accept));
  }

  AcceptorState(std::shared_ptr<Engine> engine, SetupPlan plan);

  /// `rdma_status` says why none of `sources` serves RDMA, if none does.
  void start(const Endpoint& local, Sources sources, std::function<error_code()> rdma_status);
  /// Takes the lock.
  void start_next_request(RequestOperation& operation);

  void close() { stop(asio::error::bad_descriptor); }
  [[nodiscard]] bool is_open() const noexcept { return !stopped_; }
  [[nodiscard]] error_code rdma_status() const { return stopped_ ? stopped_ : rdma_status_(); }
  [[nodiscard]] rdma_cm_id* native_handle() const noexcept {
    return only_listener_ != nullptr ? only_listener_->native_handle() : nullptr;
  }
  // These two never change, and so need no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }
  [[nodiscard]] const SetupPlan& plan() const noexcept { return plan_; }

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 private:
  struct Accept {
    Operation* operation;
    /// The engine of the context that it names.
    std::shared_ptr<Engine> wanted;
    Adopt adopt;
  };
  /// A client that is ready, and the engine whose lock handing it over needs too.
  struct Next {
    Sources::iterator source;
    std::shared_ptr<Engine> engine;
  };

  void add(std::list<Accept> accept);
  void on_visit() override;
  void advance_sources();
  Next find_next();
  void hand_over(Sources::iterator source);
  void hand_out_requests();
  void complete_accept(std::list<Accept>::iterator accept, error_code error) noexcept;
  void fail_pending(const Failure& failure);
  void stop(error_code for_later_operations);

  const SetupPlan plan_;
  Endpoint local_;
  /// The one whose turn it is comes first. Empty once stopped.
  Sources sources_;
  /// Set if that is the only source. Its failures are then the acceptor's.
  Listener* only_listener_ = nullptr;
  std::function<error_code()> rdma_status_;
  error_code stopped_;

  std::list<Accept> accepts_;
  std::unordered_map<const Operation*, std::list<Accept>::iterator> accept_of_;
  OperationQueue<RequestOperation> request_operations_;
  std::size_t accepts_begun_ = 0;
  bool has_named_another_context_ = false;
  bool awaits_other_lock_ = false;
};

}  // namespace asio_rdma::detail
