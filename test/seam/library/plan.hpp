#pragma once

#include <infiniband/verbs.h>

#include <functional>
#include <optional>
#include <string>
#include <string_view>

#include "seam/control.hpp"

/// What the test has asked for, and what it is told afterwards. Any thread may call these.
namespace seam {

/// Comes with every call. If the call is to fail, it sets `errno`.
bool fails(std::string_view call);

/// While one lives, its thread's calls are rdma-core's own.
struct InsideRdmaCore {
  InsideRdmaCore() noexcept { ++depth; }
  InsideRdmaCore(const InsideRdmaCore&) = delete;
  InsideRdmaCore& operator=(const InsideRdmaCore&) = delete;
  ~InsideRdmaCore() { --depth; }

  static inline thread_local int depth = 0;
};

/// The lower of the plan's and the personality's.
Limits limits_of(const ibv_context& context);
Settings settings();
std::optional<Answer> take_answer();
/// Blocks as a driver does that waits for a silent peer.
void stall();
bool loses_last_handshake_message();

void note_created(const void* object);
void note_destroyed(const void* object);
void note(const std::function<void(Record&)>& change);

/// Ends the program, which has done what hardware would not take.
[[noreturn]] void violation(const std::string& what);

inline void require(bool holds, const char* otherwise) {
  if (!holds) violation(otherwise);
}

}  // namespace seam
