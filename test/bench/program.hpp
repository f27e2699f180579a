#pragma once

#include <span>

#include "settings.hpp"

namespace bench {

struct Work {
  const char* name;
  void (*run)(const Settings&);
  const char* summary;
};

/// The whole of a benchmark program's `main`: runs the work that the first argument names.
int run_program(std::span<const Work> works, int argc, char** argv);

}  // namespace bench
