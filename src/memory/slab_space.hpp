#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <optional>
#include <set>
#include <utility>

namespace asio_rdma::detail {

/// Hands out parts of slabs, by best fit, and joins neighbours that come back.
///
/// It deals in addresses alone and stores nothing in the slabs, which a peer may be able to write.
class SlabSpace {
 public:
  /// Every part begins and ends at a multiple of this.
  static constexpr std::size_t granule = 64;

  void add_slab(std::uintptr_t begin, std::size_t size);
  /// Forgets the slab if nothing of it is handed out, and says whether it did.
  bool remove_slab_if_unused(std::uintptr_t begin, std::size_t size) noexcept;

  /// `size` is a multiple of the granule and not 0, and `alignment` is a power of two.
  std::optional<std::uintptr_t> take(std::size_t size, std::size_t alignment);
  void give_back(std::uintptr_t address) noexcept;

 private:
  /// Size and address.
  using FreePart = std::pair<std::size_t, std::uintptr_t>;
  /// By size, and then by the address's bits from the lowest up. So for any alignment, the parts of
  /// one size that need the same padding stand together.
  struct BySizeAndAlignment {
    bool operator()(const FreePart& left, const FreePart& right) const noexcept {
      if (left.first != right.first) return left.first < right.first;
      const std::uintptr_t differing = left.second ^ right.second;
      return (right.second & differing & -differing) != 0;
    }
  };
  using FreeParts = std::set<FreePart, BySizeAndAlignment>;

  struct Part {
    std::size_t size = 0;
    bool begins_slab = false;
    /// Empty while the part is free. Kept meanwhile, so that giving back allocates nothing.
    FreeParts::node_type free_entry;
  };
  using Parts = std::map<std::uintptr_t, Part>;

  Parts::iterator add_part(std::uintptr_t address, std::size_t size, bool begins_slab);
  /// Cuts a free part into two free ones, and returns the second.
  Parts::iterator split(Parts::iterator part, std::size_t first_size);
  void join_with_previous(Parts::iterator part) noexcept;
  void resize(Parts::iterator free_part, std::size_t size) noexcept;

  Parts parts_;
  FreeParts free_;
};

}  // namespace asio_rdma::detail
