#pragma once

#include <asio_rdma/endpoint.hpp>
#include <functional>
#include <optional>

#include "engine/engine.hpp"
#include "engine/unique_descriptor.hpp"

namespace asio_rdma::detail {

/// Where rdma_cm finds one of this machine's addresses. An id that is bound to the address stays
/// there, and hears nothing once the address has gone elsewhere.
struct Place {
  /// Only for comparing.
  const ibv_context* device = nullptr;
  std::uint8_t port_number = 0;
  unsigned interface = 0;

  static Place of(const verbs::CmId& bound);
  friend bool operator==(const Place&, const Place&) = default;
};

/// Looks an address's `Place` up again whenever this machine's links or addresses have changed.
///
/// ADDR_CHANGE would not do. It comes only from a bond whose link address changes, and before the
/// kernel has moved the GIDs. So this hears of changes through netlink, and looks several times.
class AddressMonitor {
 public:
  /// Gets each result. It may throw a `Failure`.
  using Follow = std::function<void(const Place&)>;
  /// Gets the failure of a look or of `Follow` once it has lasted, and nothing when it is over.
  using Report = std::function<void(const std::optional<Failure>&)>;

  AddressMonitor(Engine& engine, asio::ip::address address, Follow follow, Report report);
  AddressMonitor(const AddressMonitor&) = delete;
  AddressMonitor& operator=(const AddressMonitor&) = delete;

  void note_change();

 private:
  void look();
  void on_result(const std::optional<Failure>& failure);

  Engine& engine_;
  asio::ip::address address_;
  Follow follow_;
  Report report_;
  /// Readable after a change. Empty where netlink is forbidden.
  UniqueDescriptor notices_;
  std::optional<Watch> watch_;
  Deadline next_look_;
  BlockingCall call_;
  Clock::duration pause_{};
  Clock::time_point report_at_ = never;
  bool has_reported_ = false;
};

}  // namespace asio_rdma::detail
