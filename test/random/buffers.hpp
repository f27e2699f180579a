#pragma once

#include <asio_rdma/memory_region.hpp>
#include <span>
#include <vector>

#include "random/dice.hpp"
#include "support/checks.hpp"

namespace asio_rdma::test {

using ByteView = std::span<const std::uint8_t>;

/// The largest size of one operation.
constexpr std::size_t largest_payload = std::size_t{5} << 20;

/// Random bytes that stay valid for the whole run. Making them costs nothing.
ByteView random_payload(Dice& dice, std::size_t size);

bool same_bytes(ByteView left, ByteView right);

/// The buffer sequence of one operation: pieces of one block, in any order, with guard bytes
/// between them. None, all or a part of the block is registered, so a piece may straddle the
/// region's edge.
class Buffers {
 public:
  /// To receive into. With an empty `domain`, nothing is registered.
  Buffers(Dice& dice, const ProtectionDomain& domain, std::size_t size);
  /// To send from.
  Buffers(Dice& dice, const ProtectionDomain& domain, ByteView payload);

  [[nodiscard]] const std::vector<asio::mutable_buffer>& pieces() const { return pieces_; }
  [[nodiscard]] std::string describe() const;

  /// The first `size` bytes. Expects that no other byte of the block has changed, but that
  /// with `may_be_zeroed` the rest of the pieces may hold zeros.
  Bytes take(std::size_t size, bool may_be_zeroed = false);

  /// Call once the library may no longer touch the block. A source is overwritten, so that the
  /// peer sees a late read, and `take` notices a late write.
  void withdraw();

  Buffers(const Buffers&) = delete;
  Buffers& operator=(const Buffers&) = delete;
  ~Buffers();

 private:
  void lay_out(Dice& dice, std::size_t size);
  void register_some(Dice& dice, const ProtectionDomain& domain, Access access);

  bool is_source_ = false;
  Bytes block_;
  Bytes block_when_withdrawn_;
  std::vector<asio::mutable_buffer> pieces_;
  MemoryRegion region_;
};

}  // namespace asio_rdma::test
