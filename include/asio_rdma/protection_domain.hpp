#pragma once

#include <asio_rdma/detail/internals.hpp>
#include <asio_rdma/error.hpp>
#include <memory>

struct ibv_pd;

namespace asio_rdma {

class Device;

namespace detail {
class Domain;
}

/// The scope of memory keys: a key works on every connection of its domain, and on no other.
///
/// Give each peer that you do not trust a domain of its own. Copies refer to the same domain, which
/// lives as long as a copy, a region or a connection uses it. Safe to use from any thread.
class ProtectionDomain {
 public:
  using native_handle_type = ibv_pd*;

  /// Refers to no domain.
  ProtectionDomain() noexcept = default;

  /// Makes a fresh domain.
  explicit ProtectionDomain(const Device& device);
  ProtectionDomain(const Device& device, error_code& error);

  [[nodiscard]] Device device() const;

  /// Null for no domain. Destroy whatever you make in it before the last copy of the domain goes.
  [[nodiscard]] native_handle_type native_handle() const noexcept;

  explicit operator bool() const noexcept { return domain_ != nullptr; }

  friend bool operator==(const ProtectionDomain&, const ProtectionDomain&) = default;

 private:
  friend detail::Internals;
  std::shared_ptr<detail::Domain> domain_;
};

}  // namespace asio_rdma
