#pragma once

#include <rdma/rdma_cma.h>

#include <array>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "measurement.hpp"
#include "settings.hpp"

namespace bench {

/// A connection on rdma_cm and verbs alone, with one completion queue and one registered buffer.
/// It serves one run, and leaves its resources to the end of the process.
class BareLink {
 public:
  /// Blocks until connected, with `receive_depth` receives posted. A server calls `listening`
  /// first.
  BareLink(const Settings& settings, std::uint32_t send_depth, std::uint32_t receive_depth,
           const std::function<void()>& listening = {});

  /// The client disconnects, and the server waits for that.
  void finish();

  [[nodiscard]] ibv_cq* completions() const noexcept { return completions_; }
  [[nodiscard]] int event_descriptor() const noexcept { return completion_channel_->fd; }

  /// An unsignalled request for the whole buffer, inline if that is small.
  [[nodiscard]] ibv_send_wr request(ibv_wr_opcode opcode) noexcept;

  void post(ibv_send_wr& first);
  void post_receive();
  void ask_for_event();
  /// Blocks until there is one.
  void take_event();

 private:
  /// In host order: both ends run this program.
  struct Target {
    std::uint64_t address = 0;
    std::uint64_t key = 0;
  };

  void await(rdma_cm_event_type type);
  void make_queues(std::uint32_t send_depth, std::uint32_t receive_depth);

  bool is_server_;
  std::vector<std::byte> memory_;
  rdma_event_channel* event_channel_;
  rdma_cm_id* id_ = nullptr;
  ibv_comp_channel* completion_channel_ = nullptr;
  ibv_cq* completions_ = nullptr;
  ibv_sge outgoing_{};
  ibv_sge incoming_{};
  ibv_recv_wr receive_{};
  Target target_;
  unsigned unacknowledged_events_ = 0;
};

/// Passes on what has completed, and tells whether anything had.
template <class Visitor>
bool poll_completions(BareLink& link, Visitor visit) {
  std::array<ibv_wc, 4> completions;
  const int count = ibv_poll_cq(link.completions(), completions.size(), completions.data());
  check(count >= 0, "cannot poll");
  for (const ibv_wc& completion : std::span(completions.data(), static_cast<std::size_t>(count))) {
    if (completion.status != IBV_WC_SUCCESS) fail(ibv_wc_status_str(completion.status));
    visit(completion);
  }
  return count != 0;
}

}  // namespace bench
