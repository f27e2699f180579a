#pragma once

#include <asio_rdma/message.hpp>
#include <asio_rdma/statistics.hpp>
#include <boost/circular_buffer.hpp>
#include <memory>
#include <optional>

#include "engine/engine.hpp"
#include "transfer/receive_pool.hpp"

namespace asio_rdma::detail {

/// Pairs a connection's receives with its messages, whichever comes first.
class ReceiveMatcher {
 public:
  ReceiveMatcher(IoObject& owner, Statistics& statistics,
                 std::optional<Failure>& latest_failure) noexcept
      : owner_(owner), statistics_(statistics), latest_failure_(latest_failure) {}

  void use(std::shared_ptr<ReceivePool> pool) noexcept {
    pool_ = std::move(pool);
    expects_messages_ = pool_->count() != 0;
  }
  /// Null before `use` and after `drop`.
  [[nodiscard]] ReceivePool* pool() const noexcept { return pool_.get(); }

  /// A `Transfer` of the kind `receive_copy`, or an `OperationWith<Message>` of `receive_message`.
  void push(Operation& operation);
  void on_arrival(const ibv_wc& completion);
  std::optional<Message> take();

  void cancel(Cancellation which) noexcept;

  /// Once the unread messages are gone, receives give `error`.
  void end(error_code error);
  /// Drops the unread messages, and aborts the receives that wait.
  void drop() noexcept;

  [[nodiscard]] std::size_t unread() const noexcept { return unread_.size(); }

 private:
  void push_and_match(Operation& operation);
  void refuse(Operation& operation);
  bool refuses_adopted(Operation& operation);
  void refuse_too_small();
  void keep(const ibv_wc& completion);
  /// These complete the first receive that waits. `copy_out` does not if its buffers are too small.
  void lend(const ibv_wc& completion);
  void lend(const Arrival& arrival);
  bool copy_out(asio::const_buffer bytes);
  void match();

  IoObject& owner_;
  Statistics& statistics_;
  std::optional<Failure>& latest_failure_;
  std::shared_ptr<ReceivePool> pool_;
  OperationQueue<> waiting_;
  boost::circular_buffer<Arrival> unread_;
  error_code end_;
  bool expects_messages_ = false;
};

}  // namespace asio_rdma::detail
