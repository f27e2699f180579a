#pragma once

#include <asio_rdma/detail/pending_setup.hpp>
#include <deque>
#include <functional>
#include <future>
#include <memory>
#include <optional>

#include "connection/connection_state.hpp"
#include "connection/layer.hpp"
#include "connection/setup_machine.hpp"

namespace asio_rdma::detail {

/// One attempt at a connection, as client or as server: the rdma_cm calls of a `SetupMachine`.
///
/// It runs on the engine that began it, even when another will serve the connection. So an accept
/// does not depend on that other context running yet.
class Handshake final : public IoObject, public CmEventSink {
 public:
  /// Hears, with the lock, that there is a route, a connection or a failure. Never from inside a
  /// call of the owner's, and never after `abort`.
  using Report = std::function<void(Handshake&)>;

  /// A client's. With an unspecified `source`, the routing table chooses.
  Handshake(std::shared_ptr<Engine> engine, const asio::ip::address& source,
            const Endpoint& server);
  /// A server's.
  static std::shared_ptr<Handshake> for_request(std::shared_ptr<Engine> engine,
                                                verbs::CmEvent request);

  /// `limit` is all the time that it has.
  void resolve(const ConnectionOptions& options, Clock::duration limit, Report report);
  void connect(const ConnectionOptions& options, Clock::duration limit, Report report);
  void accept(const ConnectionOptions& options, std::shared_ptr<Engine> serving, Report report);

  /// Connects or accepts for an operation of a `Route` or `ConnectRequest`. Takes the lock.
  void proceed(ConnectOperation& operation, const IoExecutor& io, const ConnectionOptions& options);

  void use_domain(std::shared_ptr<Domain> domain);
  void use_layer(Layer layer) { layer_ = std::move(layer); }
  void reject(const PrivateData& data);
  /// Ends it in any state, even with a connection that nobody has taken.
  void abort();

  [[nodiscard]] bool is_server() const noexcept { return is_server_; }
  [[nodiscard]] const Description& description() const noexcept { return description_; }
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  [[nodiscard]] error_code error() const noexcept {
    return failure_ ? failure_->code() : error_code();
  }
  [[nodiscard]] const Engine* serving_engine() const noexcept { return serving_.get(); }

  /// After the report: the connection, which after a failure is closed and has the diagnostic.
  Connection take_connection(const IoExecutor& io);

  /// Looks the device up, and hands the handshake to a `Route` or `ConnectRequest`.
  void lend_to(PendingSetup& setup, const IoExecutor& io, const ConnectionOptions& options);

  void cancel(Cancellation which) override;
  void fail(const Failure& failure) override;
  void on_cm_event(verbs::CmEvent event) override;

 private:
  using Input = SetupMachine::Input;
  using State = SetupMachine::State;

  struct Stimulus {
    Input input;
    std::optional<Failure> failure{};
    std::optional<verbs::CmEvent> event{};
  };

  void begin_with(Input input, const ConnectionOptions& options, Clock::duration limit,
                  Report report);
  void feed(Stimulus stimulus);
  void work_off();
  void step(Stimulus stimulus);
  void perform(SetupMachine::Action action, Stimulus& stimulus);
  void on_deadline();
  void report_soon();
  [[nodiscard]] Stimulus interpret(verbs::CmEvent event) const;
  [[nodiscard]] Stimulus interpret(const Failure& failure) const;

  // The actions, in handshake_calls.cpp.
  void resolve_address();
  void resolve_route();
  void open_device();
  std::shared_ptr<void> prepare_layer();
  void post_receives();
  void send_rejection(const PrivateData& data);
  void send_request();
  void send_request_in_background(const verbs::HandshakeParameters& parameters);
  void send_reply();
  void hand_over(const verbs::CmEvent& event);
  void discard_attempt();
  [[nodiscard]] verbs::HandshakeParameters parameters() const;

  SetupMachine machine_;
  Tracer tracer_;
  bool is_server_ = false;
  asio::ip::address source_;
  Description description_;
  ConnectionOptions options_;
  Layer layer_;
  std::uint8_t peer_responder_resources_ = 0;
  std::uint8_t peer_initiator_depth_ = 0;

  std::shared_ptr<verbs::CmId> id_;
  verbs::DeviceContext::Pointer device_;
  std::shared_ptr<Domain> domain_;
  std::shared_ptr<Engine> serving_;
  std::shared_ptr<ConnectionState> connection_;
  std::future<void> background_let_go_;

  /// Stimuli wait here while another is being handled, or until both engines are locked.
  std::deque<Stimulus> backlog_;
  bool working_ = false;
  Deadline deadline_;
  Clock::duration limit_{};
  Report report_;
  std::optional<Failure> failure_;
  ConnectOperation* operation_ = nullptr;
};

}  // namespace asio_rdma::detail
