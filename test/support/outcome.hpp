#pragma once

#include <memory>
#include <variant>

#include "support/checks.hpp"

namespace asio_rdma::test {

/// Set while a `Bed` runs its context on this thread.
inline thread_local bool bed_is_running = false;

/// A completion handler that records its arguments, and can be read through any copy.
///
/// It fails the test if it is called twice, or from inside a call that the test made itself.
template <class Result = std::monostate>
class Outcome {
 public:
  void operator()(error_code error, Result result = {}) const {
    CHECK_MESSAGE(bed_is_running, "a handler ran outside its context");
    CHECK_MESSAGE(!record_->done, "a handler ran twice");
    static thread_local std::size_t count = 0;
    *record_ = {true, error, std::move(result), ++count};
  }

  [[nodiscard]] bool done() const { return record_->done; }
  [[nodiscard]] error_code error() const {
    REQUIRE_MESSAGE(done(), "the handler has not run");
    return record_->error;
  }
  [[nodiscard]] Result& result() const { return record_->result; }
  /// Rises with each handler of this type that runs.
  [[nodiscard]] std::size_t rank() const { return record_->rank; }

 private:
  struct Record {
    bool done = false;
    error_code error;
    Result result{};
    std::size_t rank = 0;
  };
  std::shared_ptr<Record> record_ = std::make_shared<Record>();
};

using Sized = Outcome<std::size_t>;

}  // namespace asio_rdma::test
