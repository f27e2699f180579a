#pragma once

#include <infiniband/verbs.h>
#include <netinet/in.h>

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "verbs/behaviour.hpp"
#include "verbs/fork_guard.hpp"
#include "verbs/pin_budget.hpp"

namespace asio_rdma::verbs {

class CmId;

/// An open device. librdmacm opens each once for the whole process; this keeps it from closing one.
class DeviceContext {
 public:
  using Pointer = std::shared_ptr<const DeviceContext>;

  static std::vector<Pointer> open_all();
  /// Both throw `error::device_removed` if the device is gone.
  static Pointer open(const CmId& id);
  static Pointer open(const std::string& name);
  /// The id's device if it is open already. Unlike the others this lists nothing, so it is quick.
  static Pointer find(const CmId& id);

  /// Every id calls it last. See the destructor.
  static void note_end_of(const CmId& id) noexcept;

  /// Has librdmacm open every device now. It would otherwise open one for its first request, and
  /// drop that request in silence if no descriptor were free.
  static void open_ahead();

  /// Has librdmacm notice removed devices, so that it closes them once they are unused. A software
  /// device's removal waits for that.
  static void forget_removed() noexcept;

  /// Takes over one of librdmacm's references to `context`.
  explicit DeviceContext(ibv_context* context);
  DeviceContext(const DeviceContext&) = delete;
  DeviceContext& operator=(const DeviceContext&) = delete;
  ~DeviceContext();

  [[nodiscard]] ibv_context* get() const noexcept { return reference_[0]; }
  [[nodiscard]] std::string name() const;
  /// Only for telling the user. To decide anything, ask `behaviour()`.
  [[nodiscard]] bool is_iwarp() const noexcept;
  [[nodiscard]] const Behaviour& behaviour() const noexcept { return behaviour_; }
  [[nodiscard]] const ibv_device_attr& attributes() const noexcept { return attributes_; }
  /// For a queue of about `bytes`, which only an adapter pins. Throws a `Failure`.
  [[nodiscard]] PinCharge charge_for_queue(std::size_t bytes) const {
    return behaviour_.is_emulated ? PinCharge() : PinCharge::required(pinned_size(bytes));
  }
  /// As it was when the device was opened.
  [[nodiscard]] const ibv_port_attr& first_port() const noexcept { return first_port_; }

  /// Each in turn, so that contexts do not share one interrupt.
  [[nodiscard]] int next_completion_vector() const noexcept;

  /// Comes before any queue is made.
  void prepare_for_queues() const;

  [[nodiscard]] ibv_port_attr query_port(std::uint8_t number) const;
  /// The entries in use, of all ports.
  [[nodiscard]] std::vector<ibv_gid_entry> query_gids() const;

 private:
  struct Release {
    void operator()(ibv_context** list) const noexcept;
  };
  using List = std::unique_ptr<ibv_context*[], Release>;  // NOLINT(modernize-avoid-c-arrays)

  static List list_of(ibv_context* context);
  static List list_all(int& count);
  template <class Predicate>
  static std::vector<Pointer> open_if(Predicate wanted);

  List reference_;
  ibv_device_attr attributes_{};
  ibv_port_attr first_port_{};
  Behaviour behaviour_;
  mutable std::once_flag address_noted_;
  /// One of the device's own, once an id has been on it.
  mutable sockaddr_in6 address_{};
  mutable std::atomic<unsigned> vectors_taken_{0};
  mutable std::once_flag prepared_;
  mutable std::unique_ptr<ibv_cq, DestroyWith<&RdmaCore::ibv_destroy_cq>> placeholder_;
};

inline std::size_t mtu_of(const ibv_port_attr& port) noexcept {
  return std::size_t{128} << port.active_mtu;
}

}  // namespace asio_rdma::verbs
