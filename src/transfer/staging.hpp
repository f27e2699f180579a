#pragma once

#include <cstdint>
#include <memory>
#include <optional>

#include "memory/region.hpp"
#include "transfer/ring_space.hpp"

namespace asio_rdma::detail {

/// Registered memory that one request holds until it completes.
struct Loan {
  std::byte* data = nullptr;
  std::uint32_t key = 0;
  std::uint32_t ring_charge = 0;
  /// Set if the memory was registered for this request alone.
  std::unique_ptr<Region> temporary;
};

/// Where a connection puts bytes that lie in no region. Nothing is pinned until it is needed.
///
/// Loans come back in the order they were made. "Nothing" from either function means: try again
/// when one has. Both throw a `Failure` if waiting would not help.
class Staging {
 public:
  /// A request of up to this size comes from the ring, and leaves room for a second.
  static constexpr std::size_t ring_piece = std::size_t{64} << 10;
  static constexpr std::size_t temporary_piece = std::size_t{512} << 10;

  explicit Staging(std::shared_ptr<Domain> domain) noexcept : domain_(std::move(domain)) {}

  /// Memory of the library's, aligned to 8. No peer can reach it.
  std::optional<Loan> borrow(std::size_t size);

  /// Registers the caller's memory for the peer to write to, as the target of a READ on iWARP must
  /// be. Doing so for one request exposes nothing but those bytes, and only while they are awaited.
  std::optional<Loan> expose(asio::mutable_buffer memory);

  void give_back(Loan& loan) noexcept;

 private:
  void grow_ring(std::size_t needed);
  template <class MemoryOrSize>
  std::optional<Loan> register_temporarily(MemoryOrSize memory, std::size_t size, unsigned access);

  std::shared_ptr<Domain> domain_;
  std::unique_ptr<Region> ring_;
  RingSpace space_;
  bool ring_ran_short_ = false;
  bool ring_can_grow_ = true;
  std::size_t temporary_bytes_ = 0;
};

}  // namespace asio_rdma::detail
