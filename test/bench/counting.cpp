#include "measurement.hpp"

// The tests' build has these programs too, and must not need valgrind.
#if __has_include(<valgrind/callgrind.h>)
#include <valgrind/callgrind.h>
#else
#define CALLGRIND_START_INSTRUMENTATION
#define CALLGRIND_STOP_INSTRUMENTATION
#endif

namespace bench {

void start_counting() { CALLGRIND_START_INSTRUMENTATION; }
void stop_counting() { CALLGRIND_STOP_INSTRUMENTATION; }

}  // namespace bench
