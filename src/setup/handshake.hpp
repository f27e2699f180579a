#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "connection/established.hpp"
#include "engine/joint_call.hpp"
#include "soft_iwarp/accept_wait.hpp"

namespace asio_rdma::detail {

/// What the program, or a socket's protocol, wants of one connection.
struct SetupPlan {
  ConnectionOptions options{};
  std::shared_ptr<const UpperLayer> protocol{};
  /// Empty for the protocol's domain, or the device's default one.
  std::shared_ptr<Domain> domain{};
  /// The engine that will serve the connection. Empty if that is not known yet: the connection then
  /// gets a completion queue of its own, which can move.
  std::shared_ptr<Engine> serving{};
};

/// What the client's handshake and the server's share: a deadline, an outcome, and all that one
/// rdma_cm id acquires. It is a part of an `IoObject`, and destroying it gives everything back.
///
/// A handshake runs on the engine that began it, even when another will serve the connection. So an
/// accept does not depend on that other context running yet.
class Handshake : private CmEventSink {
 public:
  /// Hears that there is a route, a request, a connection or a failure. It may be called from
  /// inside the call that began the step, and must not destroy the handshake.
  using Report = std::function<void()>;

  Handshake(const Handshake&) = delete;
  Handshake& operator=(const Handshake&) = delete;
  virtual ~Handshake() { give_back(); }

  /// Connects along a route, or accepts a request, within `limit`.
  void proceed(SetupPlan plan, Clock::duration limit, Report report);
  /// Gives up without a report. A server sends `data` with its rejection.
  virtual void reject(const PrivateData& data);
  /// Gives up, and reports `failure`.
  void fail(const Failure& failure);

  /// For those of the two addresses that are link-local, and have no scope yet.
  void add_scope(unsigned interface) noexcept;

  [[nodiscard]] std::size_t max_private_data() const noexcept {
    return role_ == Role::client ? PrivateData::max_connect_size : PrivateData::max_accept_size;
  }
  [[nodiscard]] const ConnectionInfo& info() const noexcept { return info_; }
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  /// From `rdma_connect` or `rdma_accept` on.
  [[nodiscard]] bool has_called_peer() const noexcept { return has_called_peer_; }
  /// Only while there is no failure, and once the device is known.
  [[nodiscard]] const verbs::DeviceContext::Pointer& device() const noexcept {
    return parts_->device;
  }

  /// The engine that the connection must live on, if the program wants it on `wanted`.
  [[nodiscard]] std::shared_ptr<Engine> engine_for(const std::shared_ptr<Engine>& wanted) const;
  /// After the report of a connection or a failure. Needs the lock of `engine_for(wanted)` too.
  SetupResult take_result(const std::shared_ptr<Engine>& wanted);

 protected:
  enum class State {
    resolving_address,
    resolving_route,
    undecided,   // The program may hold the handshake here, as a Route or a ConnectRequest.
    connecting,  // From rdma_create_qp to the answer to rdma_connect or rdma_accept.
    established,
    failed,
  };

  /// What a call on the pool works with. Such a call shares it, and may be the one to destroy it.
  struct Parts : Established {
    verbs::DeviceContext::Pointer device;
  };
  using Calls = std::function<void(Parts&)>;
  using Then = std::function<void()>;

  Handshake(Engine& engine, Role role, State start);

  /// Posts the receives, and then calls `rdma_connect` or `rdma_accept`.
  virtual void connect() = 0;
  /// For the events that mean something else to each role.
  virtual void on_event(const verbs::CmEvent& event) = 0;
  virtual void on_established() { report(); }
  /// A step has thrown. The role tries again, or explains the failure and calls `fail`.
  virtual void on_failed_call(const Failure& failure) = 0;
  [[nodiscard]] virtual Failure explain_timeout(Clock::duration limit) const = 0;

  /// Starts the deadline. The next `report()` or `fail` ends it, and calls `report`.
  void expect(SetupPlan plan, Clock::duration limit, Report report);
  void report();
  /// Runs `then` unless there is a `failure`, and then takes the events that had to wait.
  void go_on(const std::optional<Failure>& failure, const Then& then);

  // The steps, in order. A slow one runs on the pool, and the id's events wait for it. Each calls
  // `then` once it is done, perhaps at once.

  void adopt(std::shared_ptr<verbs::CmId> id);
  void open_device(Then then);
  /// Makes the domain, the buffers, the completion queue and the queue pair, and posts receives.
  void create_queue_pair(Then then);
  /// For `rdma_connect` and `rdma_accept`, which block on some devices.
  void call_peer(Calls call);
  void establish();

  /// Destroys the id and all else. Before ESTABLISHED only that tells the peer: not
  /// rdma_disconnect.
  void give_back() noexcept;
  /// If `failure` is for lack of memory that other sockets are giving back, has `connect` called
  /// again a little later.
  bool waits_for_memory(const Failure& failure);
  /// Undoes `create_queue_pair`, so that it can be tried again.
  void drop_queues();

  /// The numbers of this end's options. A server then lowers them to the client's.
  [[nodiscard]] verbs::HandshakeParameters own_parameters() const;
  static std::string describe(const verbs::HandshakeParameters& parameters);

  [[nodiscard]] verbs::CmId& id() const noexcept { return *parts_->id; }
  [[nodiscard]] const verbs::Behaviour& behaviour() const noexcept { return device()->behaviour(); }

  Engine& engine_;
  State state_;
  Tracer tracer_;
  ConnectionInfo info_;
  SetupPlan plan_;
  /// Null without an id. While a step is on the pool, that step alone may change the parts.
  std::shared_ptr<Parts> parts_;
  std::optional<AcceptWait> accept_wait_;

 private:
  [[nodiscard]] std::string share_of_pool() const;
  void on_cm_event(verbs::CmEvent event) override;
  void on_cm_failure(const Failure& failure) override { fail(failure); }
  void take_event(const verbs::CmEvent& event);

  void reserve_completions();
  static void make_queues(Parts& parts, const UpperLayer* protocol);
  void expect_completions();
  void run_on_pool(const std::string& waits_for, Calls calls, Then then);
  void run_with_serving_lock(void (Handshake::*step)());
  [[nodiscard]] std::shared_ptr<Engine> serving() const;

  Established hand_over(const std::shared_ptr<Engine>& target);
  void destroy(std::shared_ptr<Parts> parts) noexcept;
  void trace_abandonment(bool is_in_call) noexcept;

  Role role_;
  bool has_called_peer_ = false;
  Deadline deadline_;
  Clock::duration limit_{};
  Deadline retry_{[this] { go_on({}, [this] { connect(); }); }};
  Clock::time_point last_retry_ = never;
  Report report_;
  std::optional<Failure> failure_;

  BlockingCall pool_call_;
  JointCall joint_call_;
  Then after_queue_pair_;
  std::vector<verbs::CmEvent> held_events_;
  /// The peer's address, while destroying the queue pair would wait for the peer's answer.
  std::string awaits_peer_;
};

}  // namespace asio_rdma::detail
