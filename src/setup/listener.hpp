#pragma once

#include <list>
#include <memory>

#include "cm/listening_ids.hpp"
#include "setup/backlog.hpp"
#include "setup/server_handshake.hpp"

namespace asio_rdma::detail {

/// Listening ids and the clients behind them, from their request to their finished handshake. It is
/// a part of an `IoObject`, whose visit it requests whenever there is news.
class Listener final : private CmEventSink {
 public:
  /// What the owner's pending accepts ask for.
  struct Demand {
    std::size_t accepts = 0;
    /// As `SetupPlan::serving`, for a handshake that stands for an accept and for one beyond those.
    std::shared_ptr<Engine> serving{};
    std::shared_ptr<Engine> serving_ahead{};
  };

  /// Binds and listens, or throws a `Failure`. `plan` is for the accepted connections, and valid.
  Listener(IoObject& owner, const Endpoint& local, SetupPlan plan);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Rejects the clients that wait.
  ~Listener();

  /// Begins the handshakes that the `Backlog` allows.
  void advance(const Demand& demand);

  /// The next request for the program to answer itself, if one is ready. It may have failed.
  std::unique_ptr<ServerHandshake> take_request();

  /// The oldest handshake that is established, or that failed through this end's fault.
  [[nodiscard]] ServerHandshake* next_finished();
  std::unique_ptr<ServerHandshake> take_finished();

  /// As for `ListeningIds`: the listener stays, and may hear clients again.
  [[nodiscard]] bool has_interruption() const noexcept { return ids_.has_interruption(); }
  std::optional<Failure> take_interruption() noexcept { return ids_.take_interruption(); }

  /// Set once no more clients can come. The owner then destroys the listener.
  [[nodiscard]] const std::optional<Failure>& failure() const noexcept { return failure_; }
  [[nodiscard]] const Endpoint& local_endpoint() const noexcept { return ids_.local_endpoint(); }
  [[nodiscard]] rdma_cm_id* native_handle() const noexcept { return ids_.first().get(); }

 private:
  struct Client {
    std::unique_ptr<ServerHandshake> handshake;
    Clock::time_point began = never;
  };
  using Clients = std::list<Client>;

  void on_cm_event(verbs::CmEvent event) override;
  void on_cm_failure(const Failure& failure) override;
  void on_request(verbs::CmEvent event);
  [[nodiscard]] Backlog::Load load_for(const Demand& demand) const noexcept;
  void begin_handshake(Clients::iterator client, const Demand& demand);
  void move(Clients::iterator client, Clients& to, Clients::iterator before);

  IoObject& owner_;
  SetupPlan plan_;
  Tracer tracer_;
  Backlog backlog_;
  Deadline ask_again_;
  ListeningIds ids_;

  Clients waiting_;
  Clients under_way_;
  Clients finished_;
  const ServerHandshake* preparing_ = nullptr;
  bool lacks_room_ = false;
  bool program_takes_requests_ = false;
  std::optional<Failure> failure_;
};

}  // namespace asio_rdma::detail
