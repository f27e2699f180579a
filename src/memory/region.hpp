#pragma once

#include <memory>
#include <optional>

#include "memory/domain.hpp"
#include "memory/pages.hpp"

namespace asio_rdma::detail {

/// Registered memory, the caller's or its own. `access` is a set of `ibv_access_flags`.
class Region {
 public:
  Region(std::shared_ptr<Domain> domain, asio::mutable_buffer memory, unsigned access);
  Region(std::shared_ptr<Domain> domain, std::size_t size, unsigned access);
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
    return registration_ ? registration_->local_key() : 0;
  }
  [[nodiscard]] std::uint32_t remote_key() const noexcept {
    return registration_ ? registration_->remote_key() : 0;
  }

 private:
  void pin();

  std::shared_ptr<Domain> domain_;
  Pages pages_;
  asio::mutable_buffer memory_;
  unsigned access_;
  /// None for no bytes, which some devices refuse to register.
  std::optional<verbs::Registration> registration_;
  std::optional<RegionIndex::Entry> published_;
};

}  // namespace asio_rdma::detail
