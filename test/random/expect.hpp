#pragma once

#include <asio_rdma/error.hpp>
#include <stdexcept>
#include <string>

namespace asio_rdma::test {

/// Throws if the library and the model disagree. doctest's REQUIRE works only on the main thread.
inline void expect(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(std::string("broken promise: ") + promise);
}

inline void expect_error(error_code got, error_code promised) {
  if (got == promised) return;
  throw std::logic_error("got '" + got.message() + "' in place of '" + promised.message() + "'");
}

}  // namespace asio_rdma::test
