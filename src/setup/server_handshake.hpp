#pragma once

#include "cm/listening_ids.hpp"
#include "setup/handshake.hpp"

namespace asio_rdma::detail {

/// A server's rdma_cm handshake with one client.
class ServerHandshake final : public Handshake {
 public:
  /// Makes one id that listens for requests.
  static std::unique_ptr<verbs::CmId> listen(Engine& engine, const Endpoint& local, int backlog,
                                             const Tuning& tuning, Tracer& tracer);

  ServerHandshake(Engine& engine, verbs::CmEvent request);

  /// Comes first, since the program sees the device with the request.
  void open_device(Report report);
  [[nodiscard]] bool has_device_or_failure() const noexcept { return info_.device || failure(); }

  void reject(const PrivateData& data) override;

  /// Both come before `proceed`. `on_reply` hears that this end's work is done. With
  /// `on_postponed`, a lack of locked memory, descriptors or queues is no failure: `proceed` may
  /// then be called again.
  void notify_reply(Report on_reply) { on_reply_ = std::move(on_reply); }
  void allow_postponing(Report on_postponed) { on_postponed_ = std::move(on_postponed); }

  /// Whether the client caused the failure, so that the program need not hear of it.
  [[nodiscard]] bool client_is_at_fault() const noexcept;
  [[nodiscard]] bool lacked_room() const noexcept;

 private:
  void connect() override;
  void check_hello();
  void send_reply();
  void send_rejection(const PrivateData& data);

  void on_event(const verbs::CmEvent& event) override;
  void on_failed_call(const Failure& failure) override;
  [[nodiscard]] Failure explain_timeout(Clock::duration limit) const override;

  std::uint8_t client_responder_resources_;
  std::uint8_t client_initiator_depth_;
  Report on_reply_;
  Report on_postponed_;
  bool hello_was_refused_ = false;
};

}  // namespace asio_rdma::detail
