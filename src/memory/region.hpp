#pragma once

#include <memory>
#include <optional>

#include "memory/adopted_memory.hpp"
#include "memory/domain.hpp"
#include "memory/pages.hpp"

namespace asio_rdma::detail {

/// Registered memory, the caller's or its own. `access` is a set of `ibv_access_flags`. Optional
/// memory brings its `charge` along.
class Region {
 public:
  Region(std::shared_ptr<Domain> domain, asio::mutable_buffer memory, unsigned access,
         verbs::PinCharge charge = {});
  Region(std::shared_ptr<Domain> domain, std::size_t size, unsigned access,
         verbs::PinCharge charge = {});
  /// Adopts a registration, which stays the caller's.
  Region(std::shared_ptr<Domain> domain, asio::mutable_buffer memory, ibv_mr& adopted);
  Region(const Region&) = delete;
  Region& operator=(const Region&) = delete;
  ~Region() { deregister(); }

  /// Lets operations find this region by address.
  void publish();

  /// Lets go of the device, and keeps the memory.
  void deregister() noexcept;

  [[nodiscard]] asio::mutable_buffer memory() const noexcept { return memory_; }
  [[nodiscard]] std::byte* data() const noexcept { return static_cast<std::byte*>(memory_.data()); }
  [[nodiscard]] std::uint32_t local_key() const noexcept {
    return handle_ != nullptr ? handle_->lkey : 0;
  }
  [[nodiscard]] std::uint32_t remote_key() const noexcept {
    return handle_ != nullptr ? handle_->rkey : 0;
  }
  [[nodiscard]] ibv_mr* native_handle() const noexcept { return handle_; }
  [[nodiscard]] std::size_t pinned_bytes() const noexcept {
    return registration_ ? registration_->pinned_bytes() : 0;
  }

 private:
  void pin(verbs::PinCharge charge);

  std::shared_ptr<Domain> domain_;
  Pages pages_;
  asio::mutable_buffer memory_;
  unsigned access_;
  /// None for adopted memory, nor for no bytes, which some devices refuse to register.
  std::optional<verbs::Registration> registration_;
  std::optional<AdoptedMemory> adopted_;
  ibv_mr* handle_ = nullptr;
  std::optional<RegionIndex::Entry> published_;
};

}  // namespace asio_rdma::detail
