#pragma once

#include <infiniband/verbs.h>
#include <sys/mman.h>

#include "support/bed.hpp"

namespace asio_rdma::test {

/// Stands in for a GPU's memory: the adapter reaches it, and the processor faults on it.
class DeviceMemory {
 public:
  DeviceMemory(const ProtectionDomain& domain, const Bytes& bytes)
      : memory_(
            mmap(nullptr, bytes.size(), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
            bytes.size()) {
    asio::buffer_copy(memory_, asio::buffer(bytes));
    registration =
        ibv_reg_mr(domain.native_handle(), memory_.data(), memory_.size(),
                   IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE);
    REQUIRE(registration != nullptr);
    protect(PROT_NONE);
    region = MemoryRegion::adopt(domain, registration);
  }
  DeviceMemory(const DeviceMemory&) = delete;
  DeviceMemory& operator=(const DeviceMemory&) = delete;

  ~DeviceMemory() {
    region = {};
    CHECK(ibv_dereg_mr(registration) == 0);
    munmap(memory_.data(), memory_.size());
  }

  [[nodiscard]] asio::mutable_buffer part(std::size_t offset, std::size_t size) const {
    return {(memory_ + offset).data(), size};
  }

  /// Opens the memory for just long enough to copy it.
  [[nodiscard]] Bytes peek(asio::const_buffer bytes) const {
    protect(PROT_READ);
    Bytes copy = bytes_of(bytes);
    protect(PROT_NONE);
    return copy;
  }

  ibv_mr* registration = nullptr;
  MemoryRegion region;

 private:
  void protect(int protection) const {
    REQUIRE(mprotect(memory_.data(), memory_.size(), protection) == 0);
  }

  asio::mutable_buffer memory_;
};

}  // namespace asio_rdma::test
