#include "memory/pages.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <memory>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t huge_page_size = std::size_t{2} << 20;

}  // namespace

// Huge pages make a registration quicker and the adapter's page table smaller. One fits only where
// it is aligned, so a large block has spare address space, which is never touched.
Pages::Pages(std::size_t size) : mapped_size_(size) {
  if (size == 0) return;
  const bool is_large = size >= huge_page_size && size <= SIZE_MAX - huge_page_size;
  if (is_large) mapped_size_ += huge_page_size;
  void* mapped =
      mmap(nullptr, mapped_size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    const int number = errno;
    verbs::fail_call("mmap of " + std::to_string(size) + " bytes", number);
  }
  mapping_ = mapped;
  if (is_large) {
    std::size_t room = mapped_size_;
    std::align(huge_page_size, size, mapped, room);
    // It fails where the kernel has no transparent huge pages, and small ones do as well.
    madvise(mapped, size, MADV_HUGEPAGE);
  }
  data_ = static_cast<std::byte*>(mapped);
}

Pages::~Pages() {
  if (mapping_ != nullptr) munmap(mapping_, mapped_size_);
}

}  // namespace asio_rdma::detail
