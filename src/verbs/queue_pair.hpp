#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "verbs/arguments.hpp"
#include "verbs/cm_id.hpp"
#include "verbs/completion_queue.hpp"
#include "verbs/failure.hpp"
#include "verbs/fork_guard.hpp"
#include "verbs/protection_domain.hpp"
#include "verbs/shared_receive_queue.hpp"
#include "verbs/sigpipe_guard.hpp"

namespace asio_rdma::verbs {

/// A queue pair, which keeps alive all that must be destroyed after it.
class QueuePair final : public ReceiveTarget {
 public:
  /// Sockets only send, write and read, which on some adapters takes smaller send slots.
  enum class Operations : bool { any, of_sockets };

  /// Settles for less than `wanted` where the device refuses it: see `capacities()`.
  ///
  /// With an `id` it is of that id's type, and librdmacm moves it through its states. Without, it
  /// is a reliable one in RESET, and that is up to `modify`.
  QueuePair(std::shared_ptr<CmId> id, std::shared_ptr<const ProtectionDomain> domain,
            CompletionShare completions, ibv_qp_cap wanted,
            std::shared_ptr<SharedReceiveQueue> shared_receives = nullptr,
            Operations operations = Operations::any);
  QueuePair(const QueuePair&) = delete;
  QueuePair& operator=(const QueuePair&) = delete;

  /// Once this returns, the adapter has let go of every request. On iWARP it blocks while a connect
  /// is pending.
  ~QueuePair();

  [[nodiscard]] ibv_qp* get() const noexcept { return qp_.get(); }
  [[nodiscard]] const ibv_qp_cap& capacities() const noexcept { return capacities_; }
  [[nodiscard]] std::uint8_t port_number() const noexcept { return port_number_; }

  void post_send(ibv_send_wr& chain) {
    refuse_in_forked_child();
    const SigpipeGuard guard(raises_sigpipe_);
    ibv_send_wr* refused = nullptr;
    const int result = ibv_post_send(get(), &chain, &refused);
    if (post_observer() != nullptr) report_posts(*post_observer(), *get(), chain, result);
    check("ibv_post_send", result);
  }

  void post_receive(ibv_recv_wr& chain) override {
    refuse_in_forked_child();
    ibv_recv_wr* refused = nullptr;
    const int result = ibv_post_recv(get(), &chain, &refused);
    if (post_observer() != nullptr) report_posts(*post_observer(), "ibv_post_recv", chain, result);
    check("ibv_post_recv", result);
  }

  /// Asks the driver. Nothing if the driver does not tell.
  [[nodiscard]] std::optional<ibv_qp_state> query_state() const noexcept;
  /// Its number and capacities, for the trace.
  [[nodiscard]] std::string describe() const;

  void modify(ibv_qp_attr& attributes, int mask);

  /// Has the adapter flush what it holds.
  void move_to_error();

  /// Whether it is in the error state. Soft-iWARP may not tell.
  [[nodiscard]] bool has_failed() const noexcept;

  /// Sets how long the peer waits when it finds no receive. rdma_cm has no option for it.
  void set_rnr_timer(std::uint8_t code);

 private:
  std::shared_ptr<CmId> id_;
  std::shared_ptr<const ProtectionDomain> domain_;
  CompletionShare completions_;
  std::shared_ptr<SharedReceiveQueue> shared_receives_;
  std::uint8_t port_number_;
  ibv_qp_cap capacities_{};
  bool raises_sigpipe_ = domain_->device()->behaviour().raises_sigpipe;
  PinCharge charge_;
  std::unique_ptr<ibv_qp, DestroyWith<&RdmaCore::ibv_destroy_qp>> qp_;
};

}  // namespace asio_rdma::verbs
