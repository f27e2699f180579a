#pragma once

#include <functional>
#include <memory>
#include <optional>

#include "setup/attempt.hpp"
#include "setup/setup_machine.hpp"

namespace asio_rdma::detail {

/// What the client's handshake and the server's share: a `SetupMachine` under a deadline, and its
/// outcome. It is a part of an `IoObject`, and destroying it gives the attempt up.
///
/// It runs on the engine that began it, even when another will serve the connection. So an accept
/// does not depend on that other context running yet.
class Handshake : protected Attempt::Owner {
 public:
  /// Hears that there is a route, a request, a connection or a failure. It may come from inside the
  /// call that began the step, and must not destroy the handshake.
  using Report = std::function<void()>;

  Handshake(const Handshake&) = delete;
  Handshake& operator=(const Handshake&) = delete;
  virtual ~Handshake() = default;

  /// Connects or accepts. `limit` is all the time that it has.
  virtual void proceed(SetupPlan plan, Clock::duration limit, Report report) = 0;
  /// Gives up without a report. A server sends `data` with its rejection.
  virtual void reject(const PrivateData& data);
  /// Gives up, and reports `failure`.
  void fail(const Failure& failure) final;

  /// For those of its two addresses that are link-local, and have none yet.
  void add_scope(unsigned interface) noexcept;

  [[nodiscard]] virtual std::size_t max_private_data() const noexcept = 0;
  [[nodiscard]] const ConnectionInfo& info() const noexcept { return info_; }
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  /// Only while there is no failure, and once the device is known.
  [[nodiscard]] const verbs::DeviceContext::Pointer& device() const noexcept {
    return attempt_->parts().device;
  }

  /// The engine whose lock `take_result` needs too, if the program wants the one of `wanted`.
  [[nodiscard]] std::shared_ptr<Engine> engine_for(const std::shared_ptr<Engine>& wanted) const;
  /// After the report of a connection or a failure.
  SetupResult take_result(const std::shared_ptr<Engine>& wanted);

 protected:
  using Action = SetupMachine::Action;
  using Input = SetupMachine::Input;
  using State = SetupMachine::State;

  Handshake(Engine& engine, State start);

  void begin(Input input, SetupPlan plan, Clock::duration limit, Report report);
  void step(Input input);
  /// Ends a step that has succeeded.
  void report();

  /// Carries out the actions of one role.
  virtual void perform(Action action) = 0;
  [[nodiscard]] virtual Failure explain_timeout(Clock::duration limit) const = 0;
  /// For the events that mean the same to both roles. False for the others.
  bool handle_common_event(const verbs::CmEvent& event);

  /// The numbers of this end's options. A server then lowers them to the client's.
  [[nodiscard]] static verbs::HandshakeParameters parameters_of(const Attempt::Parts& parts);
  static std::string describe(const verbs::HandshakeParameters& parameters);
  static std::string describe_receives(const Attempt::Parts& parts);

  Engine& engine_;
  SetupMachine machine_;
  Tracer tracer_;
  ConnectionInfo info_;
  SetupPlan plan_;
  /// Empty before a client's first step, and after a failure.
  std::optional<Attempt> attempt_;

 private:
  Deadline deadline_;
  Clock::duration limit_{};
  Report report_;
  std::optional<Failure> failure_;
};

}  // namespace asio_rdma::detail
