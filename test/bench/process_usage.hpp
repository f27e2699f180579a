#pragma once

// What this process holds. They are doubles, since callers subtract and divide them.
namespace bench {

/// Every page that is mapped and present: the heap, pinned buffers, and the device's queues.
double resident_bytes();

/// What `malloc` has handed out.
double heap_bytes();

double open_descriptors();

}  // namespace bench
