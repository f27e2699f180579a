#pragma once

#include <asio_rdma/acceptor.hpp>
#include <list>
#include <memory>
#include <unordered_map>

#include "setup/listener.hpp"

namespace asio_rdma::detail {

/// What stands behind every acceptor: its sources of clients, which take turns, and the operations
/// that wait for those. By itself it listens by RDMA alone.
class AcceptorState : public IoObject {
 public:
  using RequestOperation = OperationWith<ConnectRequest>;
  /// Makes the program's object of a handshake's result, and gives the operation's error.
  using Adopt = std::function<error_code(SetupResult)>;
  using Sources = std::list<std::unique_ptr<ClientSource>>;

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

  AcceptorState(const IoExecutor& io, const asio::ip::tcp& protocol, SetupPlan plan);

  // These take the lock.
  /// Binds and listens, or throws a `Failure`.
  virtual void bind(const Endpoint& local);
  void start_next_request(RequestOperation& operation);
  void start_wait(Operation& operation);

  /// For an operation that has no handler.
  void await(Operation& operation, bool may_block);

  // These throw a `Failure`.
  virtual void listen(int backlog);
  virtual void assign(int descriptor);
  virtual int release_descriptor();

  virtual error_code set_option(OptionName name, asio::const_buffer value);
  virtual error_code get_option(OptionName name, asio::mutable_buffer& value) const noexcept;

  virtual void close() { stop(asio::error::bad_descriptor); }
  [[nodiscard]] bool is_open() const noexcept { return !stopped_; }
  [[nodiscard]] bool is_bound() const noexcept { return rdma_status_ != nullptr; }
  [[nodiscard]] error_code rdma_status() const;
  [[nodiscard]] AcceptorStatistics statistics() const noexcept { return listening_.statistics; }
  [[nodiscard]] virtual int descriptor() const noexcept { return -1; }
  [[nodiscard]] rdma_cm_id* native_handle() const noexcept {
    return only_listener_ != nullptr ? only_listener_->native_handle() : nullptr;
  }
  /// Only `bind` changes it, so it needs no lock.
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return local_; }

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;

 protected:
  static constexpr OptionName v6_only_option{IPPROTO_IPV6, IPV6_V6ONLY};

  /// `rdma_status` says why none of `sources` serves RDMA, if none does.
  void start(const Endpoint& local, Sources sources, std::function<error_code()> rdma_status);

  Listening listening_;
  Endpoint local_;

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

  /// What a new operation fails with, if it does.
  [[nodiscard]] error_code obstacle() const noexcept;
  void add(std::list<Accept> accept);
  void on_visit() override;
  void advance_sources();
  Next find_next();
  void hand_over(Sources::iterator source);
  void hand_out_requests();
  void complete_accept(std::list<Accept>::iterator accept, error_code error) noexcept;
  void fail_pending(const Failure& failure);
  void stop(error_code for_later_operations);

  /// The one whose turn it is comes first. Empty once stopped.
  Sources sources_;
  /// Set if that is the only source. Its failures are then the acceptor's.
  Listener* only_listener_ = nullptr;
  std::function<error_code()> rdma_status_;
  error_code stopped_;

  std::list<Accept> accepts_;
  std::unordered_map<const Operation*, std::list<Accept>::iterator> accept_of_;
  OperationQueue<RequestOperation> request_operations_;
  OperationQueue<> waits_;
  std::size_t accepts_begun_ = 0;
  bool has_named_another_context_ = false;
  bool awaits_other_lock_ = false;
};

}  // namespace asio_rdma::detail
