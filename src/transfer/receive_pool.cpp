#include "transfer/receive_pool.hpp"

#include <endian.h>

#include <array>

#include "internals.hpp"

namespace asio_rdma {

void Message::give_back() noexcept { pool_->take_back(arrival_.buffer_index); }

namespace detail {
namespace {

constexpr std::size_t chain_length = 64;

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
      region_(std::move(domain), count * stride_, IBV_ACCESS_LOCAL_WRITE) {
  region_.publish();
}

void ReceivePool::describe(std::uint32_t index, ibv_recv_wr& work,
                           ibv_sge& segment) const noexcept {
  segment = {reinterpret_cast<std::uintptr_t>(buffer(index)),
             static_cast<std::uint32_t>(buffer_size_), region_.local_key()};
  work = {id_.for_receive(index), nullptr, &segment, buffer_size_ == 0 ? 0 : 1};
}

void ReceivePool::attach(verbs::QueuePair& queue_pair, WorkId id,
                         std::function<void(const Failure&)> on_refusal) {
  id_ = id;
  std::array<ibv_recv_wr, chain_length> works{};
  std::array<ibv_sge, chain_length> segments{};
  while (posted_ < count_) {
    const std::size_t length = std::min(chain_length, count_ - posted_);
    for (std::size_t link = 0; link < length; ++link) {
      describe(static_cast<std::uint32_t>(posted_++), works[link], segments[link]);
      if (link != 0) works[link - 1].next = &works[link];
    }
    queue_pair.post_receive(works[0]);
  }
  on_refusal_ = std::move(on_refusal);
  queue_pair_ = &queue_pair;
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

void ReceivePool::post_again(std::uint32_t index) noexcept {
  if (queue_pair_ == nullptr) return;
  ibv_recv_wr work;
  ibv_sge segment;
  describe(index, work, segment);
  try {
    queue_pair_->post_receive(work);
    ++posted_;
  } catch (const Failure& failure) {
    detach();
    on_refusal_(failure);
  }
}

}  // namespace detail
}  // namespace asio_rdma
