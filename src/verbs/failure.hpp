#pragma once

#include <asio_rdma/error.hpp>
#include <cstddef>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <type_traits>

namespace asio_rdma::verbs {

/// An error with the figures of one occurrence. `what()` is the public `diagnostic()`.
class Failure : public system_error {
 public:
  /// `system_number` is the `errno` value behind it, if a call failed.
  [[gnu::noinline]] Failure(error_code code, const std::string& figures, int system_number = 0)
      : system_error(code),
        text_(figures + ": " + code.message()),
        figures_size_(figures.size()),
        system_number_(system_number) {}

  [[nodiscard]] const char* what() const noexcept override { return text_.what(); }
  [[nodiscard]] std::string figures() const { return {what(), figures_size_}; }
  [[nodiscard]] int system_number() const noexcept { return system_number_; }

 private:
  // Not a string, since copying an exception must not throw.
  std::runtime_error text_;
  std::size_t figures_size_;
  int system_number_;
};

inline error_code system_code(int number) noexcept {
  return {number, asio::error::get_system_category()};
}

/// The reason for a result that is not 0: providers return -1, `errno`, or its negative.
int reason_for(int result) noexcept;

/// Remembers who opens the devices, for explaining what fails after a change of user.
void note_user() noexcept;

/// Throws for a call that failed with the `errno` value `number`.
[[noreturn]] void fail_call(std::string_view call, int number);

/// The same for a call that pins about `bytes` of memory, and may have met a limit.
[[noreturn]] void fail_allocation(std::string_view call, int number, std::size_t bytes);

/// `call` needs `bytes` more than are `in_use`. This also calls optional memory back.
[[noreturn]] void fail_at_locked_memory_limit(std::string_view call, std::size_t bytes,
                                              std::size_t in_use, std::size_t limit,
                                              int number = 0);

inline void check(std::string_view call, int result) {
  if (result != 0) fail_call(call, reason_for(result));
}

/// Stands for `std::bad_alloc`. Copying it allocates nothing.
const Failure& out_of_memory();

/// What `call` threw, for an operation to complete with.
template <class Call>
std::optional<Failure> failure_of(Call&& call) {
  try {
    call();
    return std::nullopt;
  } catch (const Failure& failure) {
    return failure;
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

/// `failure_of` for a `catch (...)` block. Any other exception is thrown on.
inline Failure current_failure() {
  return *failure_of([] { throw; });  // NOLINT(bugprone-unchecked-optional-access)
}

/// The failure that `explain` makes, or else `out_of_memory()`. Even explaining needs memory, and a
/// deadline must end its operation without.
template <class Explain>
Failure explained(Explain explain) {
  try {
    return explain();
  } catch (const std::bad_alloc&) {
    return out_of_memory();
  }
}

/// `operation_aborted`, also when there is no memory for `why`.
Failure aborted(const char* why) noexcept;

/// Turns the throwing form of a synchronous call into its `error_code&` form.
template <class Call>
auto capture(error_code& error, Call call) -> std::invoke_result_t<Call> {
  try {
    error.clear();
    return call();
  } catch (const Failure& failure) {
    error = failure.code();
    return std::invoke_result_t<Call>();
  }
}

}  // namespace asio_rdma::verbs
