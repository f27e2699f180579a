#pragma once

#include <cstdint>
#include <span>
#include <stdexcept>
#include <string>

#include "common/pattern.hpp"
#include "common/request.hpp"

namespace programs {

/// Checks what one operation brought back, and throws what is wrong with it.
class Verification {
 public:
  Verification(const Request& request, std::uint64_t iteration)
      : request_(request), iteration_(iteration) {}

  /// The length always, and the bytes if the request says so.
  void check_echo(const Pattern& expected, std::span<const std::byte> echo) const {
    if (echo.size() != request_.size)
      fail("the echo has " + std::to_string(echo.size()) + " bytes");
    check_bytes(expected, echo);
  }

  /// Only if the request says so.
  void check_bytes(const Pattern& expected, std::span<const std::byte> bytes) const {
    if (!request_.verify) return;
    if (const auto offset = expected.find_mismatch(bytes)) {
      fail("wrong data at byte " + std::to_string(*offset) + " of " + std::to_string(bytes.size()));
    }
  }

  [[noreturn]] void fail(const std::string& finding) const {
    throw std::runtime_error("verification failed in " + to_string(request_.operation) + " " +
                             std::to_string(iteration_) + ": " + finding);
  }

 private:
  const Request& request_;
  std::uint64_t iteration_;
};

}  // namespace programs
