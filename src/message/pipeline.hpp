#pragma once

#include <asio_rdma/detail/message_receive.hpp>

#include "engine/cancellation.hpp"
#include "message/link.hpp"
#include "socket/waiting_transfers.hpp"

namespace asio_rdma::detail::messages {

/// The pending operations of one direction: first those that have begun, then those that wait.
/// The socket may complete one that waits at any time.
class Pipeline {
 public:
  Pipeline(Link& link, WaitingTransfers& waiting) noexcept : link_(link), waiting_(waiting) {}

  [[nodiscard]] bool empty() const noexcept { return waiting_.empty(); }
  void fail_later_ones(error_code error) noexcept { waiting_.fail_later_ones(error); }

  [[nodiscard]] bool has_waiting() const noexcept { return waiting_.has_waiting(); }
  [[nodiscard]] Transfer& first_waiting() const noexcept { return waiting_.front(); }
  void complete_first_waiting() noexcept { link_.complete(waiting_.pop()); }
  void fail_first_waiting(error_code error) noexcept {
    first_waiting().error = error;
    complete_first_waiting();
  }
  void fail_waiting(error_code error) noexcept {
    while (has_waiting()) fail_first_waiting(error);
  }

  void begin_first_waiting() noexcept { waiting_.take(); }
  [[nodiscard]] bool has_begun() const noexcept { return waiting_.has_taken(); }
  [[nodiscard]] Transfer& first_begun() const noexcept { return waiting_.first_taken(); }
  void complete_begun(Transfer& operation) noexcept {
    waiting_.remove_taken(operation);
    link_.complete(operation);
  }
  void fail_begun(Transfer& operation, error_code error) noexcept {
    operation.error = error;
    complete_begun(operation);
  }
  /// Makes `operation`, which began last, wait again.
  void rewind(Transfer& operation) noexcept { waiting_.put_back(operation); }

 private:
  Link& link_;
  WaitingTransfers& waiting_;
};

}  // namespace asio_rdma::detail::messages
