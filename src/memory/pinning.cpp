#include "memory/pinning.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdint>
#include <fstream>
#include <limits>
#include <span>

#include "memory/range_set.hpp"
#include "verbs/fork_guard.hpp"

namespace asio_rdma::detail {
namespace {

enum class PageOwner { this_process, several_processes, unknown };

PageOwner owner_of_page(std::uint64_t pagemap_entry) noexcept {
  const auto has = [&](unsigned bit) { return (pagemap_entry >> bit & 1) != 0; };
  constexpr unsigned exclusive = 56, of_a_file = 61, swapped = 62, present = 63;
  if (has(of_a_file) || !(has(present) || has(swapped))) return PageOwner::unknown;
  return has(exclusive) || has(swapped) ? PageOwner::this_process : PageOwner::several_processes;
}

/// Of the first page that is not this process's alone. The quick way, which is closed to a process
/// that has changed its user.
PageOwner owner_of_pages(AddressRange range) noexcept {
  const int pagemap = ::open("/proc/self/pagemap", O_RDONLY | O_CLOEXEC);
  if (pagemap < 0) return PageOwner::unknown;
  const auto page_size = static_cast<std::uintptr_t>(sysconf(_SC_PAGESIZE));
  const std::uintptr_t end = (range.end - 1) / page_size + 1;
  std::array<std::uint64_t, 512> room;
  PageOwner owner = PageOwner::this_process;
  for (std::uintptr_t page = range.begin / page_size;
       page < end && owner == PageOwner::this_process; page += room.size()) {
    const std::span entries(room.data(), std::min<std::size_t>(room.size(), end - page));
    const ssize_t size = pread(pagemap, entries.data(), entries.size_bytes(),
                               static_cast<off_t>(page * sizeof room[0]));
    if (size != static_cast<ssize_t>(entries.size_bytes())) {
      owner = PageOwner::unknown;
    } else if (const auto other = std::ranges::find_if(entries,
                                                       [](std::uint64_t entry) {
                                                         return owner_of_page(entry) !=
                                                                PageOwner::this_process;
                                                       });
               other != entries.end()) {
      owner = owner_of_page(*other);
    }
  }
  ::close(pagemap);
  return owner;
}

/// Also false if the mappings cannot be read.
bool avoids_private_files(AddressRange range) {
  std::ifstream maps("/proc/self/maps");
  AddressRange mapping;
  char dash = 0;
  std::string permissions, offset, device, inode;
  while (maps >> std::hex >> mapping.begin >> dash >> mapping.end >> permissions >> offset >>
         device >> inode) {
    if (mapping.begin >= range.end) return true;
    if (mapping.end > range.begin && permissions.ends_with('p') && inode != "0") return false;
    if (mapping.end >= range.end) return true;
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return false;
}

}  // namespace

// A child would lack the pinned pages whole, with the objects that lie beside the bytes.
bool may_pin_target() noexcept { return verbs::children_inherit_pinned_pages(); }

bool may_pin_source(asio::const_buffer bytes) {
  if (!may_pin_target()) return false;
  const auto begin = reinterpret_cast<std::uintptr_t>(bytes.data());
  const AddressRange range{begin, begin + bytes.size()};
  const PageOwner owner = owner_of_pages(range);
  return owner == PageOwner::unknown ? avoids_private_files(range)
                                     : owner == PageOwner::this_process;
}

}  // namespace asio_rdma::detail
