#pragma once

#include <infiniband/verbs.h>

#include <deque>
#include <optional>
#include <vector>

#include "seam/library/mailbox.hpp"
#include "seam/library/personality.hpp"

namespace seam {

/// Makes one queue pair of a software device act as its personality's would.
///
/// That includes hiding Soft-iWARP's faults, since a program that takes the device for hardware no
/// longer works around them. The caller serialises all calls.
class Imitation {
 public:
  /// How many requests the software device may get for one of the program's.
  static int expansion(const Personality& personality) noexcept {
    return personality.has_immediate() ? 3 : 1;
  }

  Imitation(const Personality& personality, ibv_qp& queue_pair, const ibv_qp_cap& capacities);

  /// Null but on iWARP.
  [[nodiscard]] Mailbox* mailbox() noexcept { return mailbox_ ? &*mailbox_ : nullptr; }

  int post(ibv_send_wr* chain, ibv_send_wr** refused, bool signals_all);

  /// What the program is to see of a completion of the software device: it may be nothing yet.
  std::vector<ibv_wc> report(ibv_wc entry, bool is_send);

  /// Comes before a move to `state`. False if the driver would refuse it.
  bool allows_move_to(ibv_qp_state state) noexcept;
  [[nodiscard]] bool destroy_waits() const noexcept {
    return closing_ && personality_.destroy_waits_after_disconnect;
  }

 private:
  struct Unreported {
    std::uint64_t id;
    bool signalled;
    bool is_write;
    std::optional<ibv_wc> completion{};
  };

  [[nodiscard]] int refusal_of(const ibv_send_wr& work) const;
  int post_one(ibv_send_wr work, bool signals_all);
  std::vector<ibv_wc> report_in_order(ibv_wc entry);

  const Personality& personality_;
  ibv_qp& queue_pair_;
  std::optional<Mailbox> mailbox_;
  /// On iWARP, in the order of posting.
  std::deque<Unreported> unreported_;
  bool closing_ = false;
  bool ended_ = false;
};

}  // namespace seam
