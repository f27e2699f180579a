#include "transfer/receive_pool.hpp"

#include <endian.h>

#include <array>

#include "internals.hpp"

namespace asio_rdma {

[[gnu::flatten]] void Message::give_back() noexcept { pool_->take_back(arrival_.buffer_index); }

namespace detail {
namespace {

constexpr std::size_t chain_length = 16;

/// Buffers start on a cache line, unless they are much smaller than one.
std::size_t stride_for(std::size_t size) noexcept {
  const std::size_t alignment = size <= 16 ? 16 : 64;
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

ReceivePool::ReceivePool(std::shared_ptr<Engine> engine, std::shared_ptr<Domain> domain,
                         std::size_t count, std::size_t buffer_size)
    : engine_(std::move(engine)),
      count_(count),
      buffer_size_(buffer_size),
      stride_(stride_for(buffer_size)),
      may_batch_(!domain->device()->is_iwarp()),
      region_(std::move(domain), count * stride_, IBV_ACCESS_LOCAL_WRITE) {
  region_.publish();
}

void ReceivePool::attach(verbs::ReceiveTarget& target, WorkId id,
                         std::function<void(const Failure&)> on_refusal) {
  target_ = &target;
  id_ = id;
  on_refusal_ = std::move(on_refusal);
  free_buffers_.reserve(chain_length);
  for (std::uint32_t index = 0; index < count_; ++index) {
    free_buffers_.push_back(index);
    if (free_buffers_.size() == chain_length || index + 1 == count_) post_free_buffers();
  }
}

void ReceivePool::detach() noexcept {
  target_ = nullptr;
  engine_->forget(*this);
}

void ReceivePool::post_free_buffers() {
  std::array<ibv_recv_wr, chain_length> works;
  std::array<ibv_sge, chain_length> segments;
  std::size_t length = 0;
  for (const std::uint32_t index : free_buffers_) {
    segments[length] = {reinterpret_cast<std::uintptr_t>(buffer(index)),
                        static_cast<std::uint32_t>(buffer_size_), region_.local_key()};
    works[length] = {id_.for_receive(index), nullptr, &segments[length], buffer_size_ == 0 ? 0 : 1};
    if (length != 0) works[length - 1].next = &works[length];
    ++length;
  }
  if (length == 0) return;
  free_buffers_.clear();
  target_->post_receive(works[0]);
  posted_ += length;
}

Arrival ReceivePool::note_arrival(const ibv_wc& completion) noexcept {
  --posted_;
  const bool has_immediate = (completion.wc_flags & IBV_WC_WITH_IMM) != 0;
  return {
      .buffer_index = WorkId(completion.wr_id).index(),
      .size = completion.byte_len,
      .immediate = has_immediate ? be32toh(completion.imm_data) : 0,
      .has_immediate = has_immediate,
      .is_write = completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM,
  };
}

void ReceivePool::lend(const Arrival& arrival, Message& message) {
  ++lent_;
  Internals::pool(message) = shared_from_this();
  Internals::data(message) = bytes_of(arrival);
  Internals::arrival(message) = arrival;
}

void ReceivePool::take_back(std::uint32_t index) noexcept {
  const Lock lock = engine_->lock();
  --lent_;
  post_again(index);
}

void ReceivePool::recycle(const ibv_wc& completion) noexcept {
  --posted_;
  post_again(WorkId(completion.wr_id).index());
}

void ReceivePool::post_again(std::uint32_t index) noexcept {
  if (target_ == nullptr) return;
  free_buffers_.push_back(index);
  const bool can_wait = may_batch_ && free_buffers_.size() < std::min(chain_length, posted_);
  if (!can_wait || !engine_->hold(*this)) post_batch();
}

[[gnu::noinline]] void ReceivePool::post_batch() noexcept {
  try {
    post_free_buffers();
  } catch (const Failure& failure) {
    detach();
    on_refusal_(failure);
  }
}

}  // namespace detail
}  // namespace asio_rdma
