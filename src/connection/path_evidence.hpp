#pragma once

#include <optional>

#include "connection/established.hpp"
#include "connection/explanations.hpp"

namespace asio_rdma::detail {

/// What this end can find out about a connection's path, before it blames the peer.
class PathEvidence {
 public:
  /// How often `note_stall` is due, where the device `hides_rnr`. It exceeds the longest RNR delay.
  static constexpr Clock::duration sampling_period = std::chrono::milliseconds(700);

  PathEvidence(const Established& established, const ConnectionInfo& info);

  /// No work request has retired since the previous check. Reads the port's count of RNR NAKs.
  void note_stall(Clock::time_point now);
  void note_progress() noexcept { earlier_rnr_naks_ = later_rnr_naks_ = std::nullopt; }

  /// After a failure. It makes a few system calls.
  void add_to(FailureContext& context, const verbs::DeviceContext& device) const;
  /// After the peer has left, which is mostly no failure: then this makes no call.
  void add_to_departure(FailureContext& context, const verbs::DeviceContext& device) const;

 private:
  void add_address_to(FailureContext& context, const verbs::DeviceContext& device) const;
  void add_mtus_to(FailureContext& context, const verbs::DeviceContext& device) const;
  [[nodiscard]] std::optional<std::uint64_t> read_rnr_naks() const;

  const ConnectionInfo& info_;
  bool uses_cm_;
  std::uint8_t port_;
  std::size_t path_mtu_;
  std::optional<std::uint64_t> earlier_rnr_naks_;
  std::optional<std::uint64_t> later_rnr_naks_;
  Clock::time_point sampled_;
};

}  // namespace asio_rdma::detail
