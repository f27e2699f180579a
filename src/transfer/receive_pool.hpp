#pragma once

#include <asio_rdma/message.hpp>
#include <functional>
#include <memory>
#include <vector>

#include "engine/engine.hpp"
#include "engine/work_id.hpp"
#include "memory/region.hpp"
#include "transfer/receive_buffers.hpp"
#include "verbs/shared_receive_queue.hpp"

namespace asio_rdma::detail {

/// The receive buffers of a queue pair or of a shared receive queue. Its messages keep it, and the
/// engine's lock, alive.
class ReceivePool final : public std::enable_shared_from_this<ReceivePool>,
                          public MessageOwner,
                          private Batch {
 public:
  /// Pins the buffers. Until `serve` the pool belongs to no engine, and needs no lock.
  ReceivePool(std::shared_ptr<Domain> domain, std::size_t count, std::size_t buffer_size);
  /// For a protocol, which has buffers of its own, and at most `depth` of them at once.
  ReceivePool(const ReceiveBuffers& buffers, std::size_t depth);

  [[nodiscard]] std::size_t count() const noexcept { return buffers_.count; }
  [[nodiscard]] std::size_t buffer_size() const noexcept { return buffers_.size; }
  [[nodiscard]] std::size_t pinned_bytes() const noexcept {
    return region_ ? region_->pinned_bytes() : 0;
  }
  [[nodiscard]] std::size_t lent() const noexcept { return lent_; }
  [[nodiscard]] std::size_t posted() const noexcept { return posted_; }

  void post_all(verbs::ReceiveTarget& target, WorkId id);
  /// `on_post_failure` hears if a buffer cannot be posted again.
  void serve(std::shared_ptr<Engine> engine, std::function<void(const Failure&)> on_post_failure);
  /// From now on no buffer is posted again.
  void detach() noexcept;
  /// Lets go of the device. The bytes stay readable.
  void deregister() noexcept {
    if (region_) region_->deregister();
  }

  Arrival note_arrival(const ibv_wc& completion) noexcept {
    --posted_;
    return arrival_of(completion);
  }
  [[nodiscard]] static Arrival arrival_of(const ibv_wc& completion) noexcept;
  [[nodiscard]] asio::mutable_buffer bytes_of(const Arrival& arrival) const noexcept {
    return {buffers_.at(arrival.buffer_index), arrival.is_write ? 0 : arrival.size};
  }

  /// `message` must be empty.
  void lend(const Arrival& arrival, Message& message);
  /// Takes the lock.
  void take_back(std::uint32_t index) noexcept override;
  void post_again(std::uint32_t index) noexcept;
  /// For a protocol, which decides when its buffers are posted again: this only notes the buffer.
  void release(std::uint32_t index) noexcept { free_buffers_.push_back(index); }
  [[nodiscard]] std::size_t released() const noexcept { return free_buffers_.size(); }
  /// Posts the released buffers, if there are at least that many.
  void post_released(std::size_t least = 1) noexcept {
    if (free_buffers_.size() >= least) flush_batch();
  }
  /// Posts all of `buffers`. The earlier ones are not posted again, even if they were released.
  void switch_to(const ReceiveBuffers& buffers) noexcept;
  /// For a receive whose completion nobody takes.
  void recycle(const ibv_wc& completion) noexcept;

 private:
  struct Request {
    ibv_recv_wr work;
    ibv_sge entry;
  };

  void use(const ReceiveBuffers& buffers) noexcept;
  void describe(std::uint32_t index, Request& request) const noexcept;
  template <class Post>
  void try_to(Post post) noexcept;
  void post_single(std::uint32_t index) noexcept;
  void post_in_batch(std::uint32_t index) noexcept;
  void post_free_buffers();
  void flush_batch() noexcept override;

  std::shared_ptr<Engine> engine_;
  /// Without RNR retry, a receive that is posted late can end the connection.
  bool may_batch_ = false;
  /// Empty for a protocol's buffers.
  std::optional<Region> region_;
  ReceiveBuffers buffers_;
  /// A work request for any one buffer, which `describe` completes.
  Request single_{};
  std::vector<std::uint32_t> free_buffers_;
  std::function<void(const Failure&)> on_post_failure_;
  verbs::ReceiveTarget* target_ = nullptr;
  WorkId id_;
  std::size_t lent_ = 0;
  std::size_t posted_ = 0;
};

}  // namespace asio_rdma::detail
