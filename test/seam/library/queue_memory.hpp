#pragma once

#include <infiniband/verbs.h>

#include <cstddef>

/// Pins as much as an adapter's queues would, so that the kernel's own limit refuses them.
namespace seam {

/// False, with `errno` set, at the limit. A size of 0 pins nothing.
bool pin_queue(const void* queue, ibv_context& context, std::size_t size);
void unpin_queue(const void* queue);

}  // namespace seam
