#include "seam/library/queue_memory.hpp"

#include <sys/mman.h>

#include <cerrno>
#include <cstdint>
#include <map>
#include <mutex>

#include "seam/library/original.hpp"

namespace seam {
namespace {

std::mutex mutex;
auto& regions = *new std::map<const void*, ibv_mr*>;

}  // namespace

bool pin_queue(const void* queue, ibv_context& context, std::size_t size) {
  if (size == 0) return true;
  void* const pages =
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  ibv_pd* const domain = ORIGINAL(ibv_alloc_pd)(&context);
  require(pages != MAP_FAILED && domain != nullptr, "the seam has no memory for a queue");
  ibv_mr* const region = ORIGINAL(ibv_reg_mr_iova2)(
      domain, pages, size, reinterpret_cast<std::uintptr_t>(pages), IBV_ACCESS_LOCAL_WRITE);
  if (region == nullptr) {
    ORIGINAL(ibv_dealloc_pd)(domain);
    munmap(pages, size);
    errno = ENOMEM;
    return false;
  }
  const std::lock_guard lock(mutex);
  regions[queue] = region;
  return true;
}

void unpin_queue(const void* queue) {
  std::unique_lock lock(mutex);
  const auto entry = regions.extract(queue);
  lock.unlock();
  if (!entry) return;
  const ibv_mr region = *entry.mapped();
  ORIGINAL(ibv_dereg_mr)(entry.mapped());
  ORIGINAL(ibv_dealloc_pd)(region.pd);
  munmap(region.addr, region.length);
}

}  // namespace seam
