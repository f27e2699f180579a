#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "connection/established.hpp"
#include "soft_iwarp/accept_wait.hpp"

namespace asio_rdma::detail {

/// What the program, or a protocol, wants of one connection.
struct SetupPlan {
  ConnectionOptions options{};
  std::shared_ptr<const HandshakeProtocol> protocol{};
  /// Empty for the protocol's, or the device's default one.
  std::shared_ptr<Domain> domain{};
  /// The engine that will serve the connection. Empty if that is not known yet: the connection then
  /// gets a completion queue of its own, which can move.
  std::shared_ptr<Engine> serving{};
};

/// What one rdma_cm id acquires on its way to a connection: a device, a domain, memory and queues.
/// The slow steps run on the pool, and the id's events wait for them. Destroying it gives all back.
class Attempt final : private CmEventSink {
 public:
  /// The handshake that this is a part of.
  class Owner {
   public:
    virtual void on_event(verbs::CmEvent event) = 0;
    virtual void fail(const Failure& failure) = 0;
    /// A step has failed, or its `then` has thrown.
    virtual void on_failed_call(const Failure& failure) = 0;

   protected:
    ~Owner() = default;
  };

  /// What a call on the pool works with. Such a call shares it, and may be the one to destroy it.
  struct Parts : Established {
    verbs::DeviceContext::Pointer device;
    bool abandoned = false;
  };
  using Calls = std::function<void(Parts&)>;
  using Then = std::function<void()>;

  Attempt(Engine& engine, Owner& owner, Tracer& tracer, std::shared_ptr<verbs::CmId> id, Role role);
  Attempt(const Attempt&) = delete;
  Attempt& operator=(const Attempt&) = delete;
  ~Attempt();

  // The steps, in order. Each calls `then` once it is done, perhaps at once.

  /// The id must have its device.
  void open_device(Then then);
  /// Makes the domain and pins the memory, and then has `calls` make the queue pair.
  void make_queues(const SetupPlan& plan, Calls calls, Then then);
  /// For `rdma_connect` and `rdma_accept`.
  void call_peer(const Endpoint& peer, Calls call, Then then);

  /// For a client that has had the reply, on a device that `overlooks_early_data`.
  void await_servers_accept(Then then);

  /// Gives back what `make_queues` took, so that it can be tried again.
  void drop_queues();

  /// The peer has answered, so destroying the queue pair will not wait for it.
  void note_answer() noexcept { awaits_peer_.clear(); }

  /// The engine that the connection must live on, if the program wants it on `wanted`.
  [[nodiscard]] const std::shared_ptr<Engine>& engine_for(
      const std::shared_ptr<Engine>& wanted) const noexcept;
  /// Uses this up. Needs the lock of `target` too, which must be from `engine_for`.
  Established hand_over(const std::shared_ptr<Engine>& target);

  [[nodiscard]] verbs::CmId& id() const noexcept { return *parts_->id; }
  /// Not while a step is under way.
  [[nodiscard]] Parts& parts() const noexcept { return *parts_; }
  [[nodiscard]] const verbs::Behaviour& behaviour() const noexcept {
    return parts_->device->behaviour();
  }

 private:
  void on_cm_event(verbs::CmEvent event) override;
  void on_cm_failure(const Failure& failure) override { owner_.fail(failure); }
  void run_on_pool(const std::string& waits_for, Calls calls, Then then);
  void run_with_serving_lock(const std::shared_ptr<Engine>& serving, Calls calls, Then then);
  void go_on(const std::optional<Failure>& failure, const Then& then);
  void expect_completions(Parts& parts) const;
  void give_back(std::shared_ptr<Parts> parts) noexcept;
  void trace_abandonment(Role role, bool is_in_call) noexcept;

  Engine& engine_;
  Owner& owner_;
  Tracer& tracer_;
  std::shared_ptr<Parts> parts_;
  BlockingCall call_;
  std::optional<AcceptWait> accept_wait_;
  std::vector<verbs::CmEvent> held_events_;
  /// The peer's address, while destroying the queue pair would wait for its answer.
  std::string awaits_peer_;
};

}  // namespace asio_rdma::detail
