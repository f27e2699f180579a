#pragma once

#include <list>
#include <memory>

#include "cm/listening_ids.hpp"
#include "setup/backlog.hpp"
#include "setup/client_source.hpp"
#include "setup/listening.hpp"
#include "setup/server_handshake.hpp"

namespace asio_rdma::detail {

/// Listening ids and the clients behind them, from their request to their finished handshake. It is
/// a part of an `IoObject`, whose visit it requests whenever a client has moved on.
class Listener final : public ClientSource, private CmEventSink {
 public:
  /// Binds and listens, or throws a `Failure`. The plan of `listening` is valid.
  Listener(IoObject& owner, const Endpoint& local, Listening& listening);
  Listener(const Listener&) = delete;
  Listener& operator=(const Listener&) = delete;
  /// Rejects the clients that wait.
  ~Listener() override;

  void advance(const Demand& demand) override;
  bool has_client() override;
  std::shared_ptr<Engine> engine_of_next(const std::shared_ptr<Engine>& wanted) override;
  std::optional<SetupResult> take_client(const std::shared_ptr<Engine>& wanted) override;

  /// The next request for the program to answer itself, if one is ready. It may have failed.
  std::unique_ptr<ServerHandshake> take_request();

  /// As for `ListeningIds`: the listener stays, and may hear clients again.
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
  void on_handshake_end(Clients::iterator client);
  void note_no_room_for(const ServerHandshake& client) noexcept;
  void move(Clients::iterator client, Clients& to, Clients::iterator before);

  IoObject& owner_;
  Listening& listening_;
  const SetupPlan& plan_;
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
