#pragma once

#include <cstdint>
#include <vector>

namespace asio_rdma::detail {

struct AddressRange {
  std::uintptr_t begin = 0;
  std::uintptr_t end = 0;

  [[nodiscard]] bool contains(const AddressRange& other) const noexcept {
    return begin <= other.begin && other.end <= end;
  }

  friend bool operator==(const AddressRange&, const AddressRange&) = default;
};

/// Address ranges that may overlap or repeat, and none of which is empty.
class RangeSet {
 public:
  /// Addresses that are all in the set, or all outside it.
  struct Stretch {
    AddressRange addresses;
    bool is_member = false;
  };

  void add(AddressRange range);
  /// Removes one that was added.
  void remove(AddressRange range) noexcept;

  /// A range of the set that overlaps `range`, or else the whole gap in which `range` lies.
  [[nodiscard]] Stretch stretch_at(AddressRange range) const noexcept;

 private:
  struct Entry {
    AddressRange range;
    /// Of this range and those before it, the one that ends last.
    AddressRange furthest;
  };

  void find_furthest() noexcept;

  /// By beginning.
  std::vector<Entry> entries_;
};

}  // namespace asio_rdma::detail
