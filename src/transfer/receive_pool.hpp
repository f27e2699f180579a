#pragma once

#include <asio_rdma/message.hpp>
#include <functional>
#include <memory>

#include "engine/engine.hpp"
#include "engine/work_id.hpp"
#include "memory/region.hpp"
#include "verbs/queue_pair.hpp"

namespace asio_rdma::detail {

/// The receive buffers of one queue pair. Its messages keep it, and the engine's lock, alive.
class ReceivePool : public std::enable_shared_from_this<ReceivePool> {
 public:
  ReceivePool(std::shared_ptr<Engine> engine, std::shared_ptr<Domain> domain, std::size_t count,
              std::size_t buffer_size);

  [[nodiscard]] std::size_t count() const noexcept { return count_; }
  [[nodiscard]] std::size_t lent() const noexcept { return lent_; }
  [[nodiscard]] std::size_t posted() const noexcept { return posted_; }

  /// Posts every buffer. `on_refusal` hears if one cannot be posted again later.
  void attach(verbs::QueuePair& queue_pair, WorkId id,
              std::function<void(const Failure&)> on_refusal);
  /// From now on no buffer is posted again.
  void detach() noexcept { queue_pair_ = nullptr; }
  /// Lets go of the device. The bytes stay readable.
  void deregister() noexcept { region_.deregister(); }

  Arrival note_arrival(const ibv_wc& completion) noexcept;
  [[nodiscard]] asio::mutable_buffer bytes_of(const Arrival& arrival) const noexcept {
    return {buffer(arrival.buffer_index), arrival.is_write ? 0 : arrival.size};
  }

  /// `message` must be empty.
  void lend(const Arrival& arrival, Message& message);
  /// Takes the lock.
  void take_back(std::uint32_t index) noexcept;
  void post_again(std::uint32_t index) noexcept;

 private:
  [[nodiscard]] std::byte* buffer(std::uint32_t index) const noexcept {
    return region_.data() + index * stride_;
  }
  void describe(std::uint32_t index, ibv_recv_wr& work, ibv_sge& segment) const noexcept;

  std::shared_ptr<Engine> engine_;
  std::size_t count_;
  std::size_t buffer_size_;
  std::size_t stride_;
  Region region_;
  std::function<void(const Failure&)> on_refusal_;
  verbs::QueuePair* queue_pair_ = nullptr;
  WorkId id_;
  std::size_t lent_ = 0;
  std::size_t posted_ = 0;
};

}  // namespace asio_rdma::detail
