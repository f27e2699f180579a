#pragma once

#include <dlfcn.h>

#include <string>

#include "seam/library/plan.hpp"

/// The function of rdma-core that the seam's own of that name hides.
#define ORIGINAL(function)                                                                       \
  ([] {                                                                                          \
    static const auto found = reinterpret_cast<decltype(&(function))>(seam::look_up(#function)); \
    return found;                                                                                \
  }())

namespace seam {

// Not RTLD_NEXT, which before glibc 2.36 finds a symbol's oldest version. This handle covers
// libibverbs too.
inline void* look_up(const char* name) {
  static void* const library = dlopen("librdmacm.so.1", RTLD_NOW);
  void* const function = dlsym(library, name);
  require(function != nullptr, "rdma-core lacks a function that the seam hides");
  return function;
}

/// Carries out a call that destroys `object`, and tells whether it should seem to have failed.
template <class Object>
bool destruction_fails(const char* call, int (*destroy)(Object*), Object* object) {
  note_destroyed(object);
  if (const InsideRdmaCore inside; destroy(object) != 0) {
    violation(std::string(call) + " of an object that is still in use");
  }
  return fails(call);
}

}  // namespace seam
