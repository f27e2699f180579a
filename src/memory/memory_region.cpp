#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <asio_rdma/memory_region.hpp>

#include "memory/region.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma {
namespace {

bool has(Access access, Access any_of) noexcept {
  return (static_cast<unsigned>(access) & static_cast<unsigned>(any_of)) != 0;
}

constexpr Access writing = Access::local | Access::remote_write | Access::remote_atomic;

unsigned to_flags(Access access) noexcept {
  unsigned flags = 0;
  // Verbs allow remote writes and atomics only together with local writes.
  if (has(access, writing) || !has(access, Access::local_read)) flags |= IBV_ACCESS_LOCAL_WRITE;
  if (has(access, Access::remote_read)) flags |= IBV_ACCESS_REMOTE_READ;
  if (has(access, Access::remote_write)) flags |= IBV_ACCESS_REMOTE_WRITE;
  if (has(access, Access::remote_atomic)) flags |= IBV_ACCESS_REMOTE_ATOMIC;
  if (has(access, Access::relaxed_ordering)) flags |= IBV_ACCESS_RELAXED_ORDERING;
  return flags;
}

Access read_only(Access access) {
  if (has(access, writing)) {
    throw verbs::Failure(asio::error::invalid_argument,
                         "a const_buffer allows only Access::local_read and Access::remote_read");
  }
  return access | Access::local_read;
}

template <class MemoryOrSize>
std::unique_ptr<detail::Region> make_region(const ProtectionDomain& domain, MemoryOrSize memory,
                                            Access access) {
  auto region =
      std::make_unique<detail::Region>(detail::from_public(domain), memory, to_flags(access));
  region->publish();
  return region;
}

void check_adoptable(const detail::Domain& domain, const ibv_mr* registration,
                     asio::const_buffer memory) {
  const auto refuse = [](const char* reason) {
    throw verbs::Failure(asio::error::invalid_argument, reason);
  };
  if (registration == nullptr) refuse("the ibv_mr to adopt is null");
  if (registration->pd != domain.get()) {
    refuse("the ibv_mr is of another protection domain; register in domain.native_handle()");
  }
  const auto address = reinterpret_cast<std::uintptr_t>(memory.data());
  if (address == 0) {
    refuse(
        "the memory to adopt has no address; pass a buffer at a dma-buf's iova, which must not be "
        "0, or the part to use of an implicit on-demand registration");
  }
  if (memory.size() == 0 || memory.size() > std::min(registration->length, ~address)) {
    refuse("the memory to adopt is empty, or longer than its ibv_mr");
  }
}

bool is_mapped(asio::mutable_buffer memory) noexcept {
  const std::size_t into_page = reinterpret_cast<std::uintptr_t>(memory.data()) %
                                static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
  // MS_ASYNC does nothing but look for holes.
  return msync(static_cast<std::byte*>(memory.data()) - into_page, memory.size() + into_page,
               MS_ASYNC) == 0;
}

}  // namespace

MemoryRegion::MemoryRegion() noexcept = default;
MemoryRegion::MemoryRegion(MemoryRegion&& other) noexcept = default;
MemoryRegion& MemoryRegion::operator=(MemoryRegion&& other) noexcept = default;
MemoryRegion::~MemoryRegion() = default;

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, asio::mutable_buffer memory,
                           Access access)
    : region_(make_region(domain, memory, access)) {}

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, asio::mutable_buffer memory,
                           Access access, error_code& error)
    : MemoryRegion(verbs::capture(error, [&] { return MemoryRegion(domain, memory, access); })) {}

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, asio::const_buffer memory, Access access)
    : MemoryRegion(domain, asio::mutable_buffer(const_cast<void*>(memory.data()), memory.size()),
                   read_only(access)) {}

MemoryRegion::MemoryRegion(const ProtectionDomain& domain, asio::const_buffer memory, Access access,
                           error_code& error)
    : MemoryRegion(verbs::capture(error, [&] { return MemoryRegion(domain, memory, access); })) {}

MemoryRegion MemoryRegion::allocate(const ProtectionDomain& domain, std::size_t size,
                                    Access access) {
  MemoryRegion allocated;
  allocated.region_ = make_region(domain, size, access);
  return allocated;
}

MemoryRegion MemoryRegion::allocate(const ProtectionDomain& domain, std::size_t size, Access access,
                                    error_code& error) {
  return verbs::capture(error, [&] { return allocate(domain, size, access); });
}

MemoryRegion MemoryRegion::adopt(const ProtectionDomain& domain, ibv_mr* registration) {
  asio::mutable_buffer memory;
  if (registration != nullptr) memory = {registration->addr, registration->length};
  if (memory.data() != nullptr && !is_mapped(memory)) {
    throw verbs::Failure(asio::error::invalid_argument,
                         "the ibv_mr's addr is no memory of this process; for a dma-buf it is the "
                         "offset, so pass a buffer at the iova as a third argument");
  }
  return adopt(domain, registration, memory);
}

MemoryRegion MemoryRegion::adopt(const ProtectionDomain& domain, ibv_mr* registration,
                                 error_code& error) {
  return verbs::capture(error, [&] { return adopt(domain, registration); });
}

MemoryRegion MemoryRegion::adopt(const ProtectionDomain& domain, ibv_mr* registration,
                                 asio::mutable_buffer memory) {
  check_adoptable(*detail::from_public(domain), registration, memory);
  MemoryRegion adopted;
  adopted.region_ =
      std::make_unique<detail::Region>(detail::from_public(domain), memory, *registration);
  adopted.region_->publish();
  return adopted;
}

MemoryRegion MemoryRegion::adopt(const ProtectionDomain& domain, ibv_mr* registration,
                                 asio::mutable_buffer memory, error_code& error) {
  return verbs::capture(error, [&] { return adopt(domain, registration, memory); });
}

asio::mutable_buffer MemoryRegion::buffer() const noexcept {
  return region_ ? region_->memory() : asio::mutable_buffer();
}

RemoteBuffer MemoryRegion::remote() const noexcept {
  if (!region_) return {};
  return {reinterpret_cast<std::uintptr_t>(region_->data()), region_->memory().size(),
          region_->remote_key()};
}

RemoteBuffer MemoryRegion::remote(asio::const_buffer part) const {
  const RemoteBuffer whole = remote();
  // An address below the region wraps to a huge offset.
  const std::uint64_t offset = reinterpret_cast<std::uintptr_t>(part.data()) - whole.address;
  if (offset > whole.size || part.size() > whole.size - offset) {
    throw verbs::Failure(error::out_of_bounds, "a buffer of " + std::to_string(part.size()) +
                                                   " bytes does not lie within the region");
  }
  return {whole.address + offset, part.size(), whole.key};
}

RemoteBuffer MemoryRegion::remote(asio::const_buffer part, error_code& error) const {
  return verbs::capture(error, [&] { return remote(part); });
}

ibv_mr* MemoryRegion::native_handle() const noexcept {
  return region_ ? region_->native_handle() : nullptr;
}

}  // namespace asio_rdma
