#include "memory/pages.hpp"

#include <sys/mman.h>

#include <cerrno>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {

Pages::Pages(std::size_t size) : size_(size) {
  if (size == 0) return;
  void* mapped = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {  // NOLINT(performance-no-int-to-ptr)
    const int number = errno;
    verbs::fail_call("mmap of " + std::to_string(size) + " bytes", number);
  }
  data_ = static_cast<std::byte*>(mapped);
}

Pages::~Pages() {
  if (data_ != nullptr) munmap(data_, size_);
}

}  // namespace asio_rdma::detail
