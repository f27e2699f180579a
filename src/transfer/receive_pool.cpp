#include "transfer/receive_pool.hpp"

#include <array>
#include <boost/endian/conversion.hpp>

#include "internals.hpp"
#include "memory/ordering.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t chain_length = 16;

/// Buffers start on a cache line, unless they are much smaller than one.
std::size_t stride_for(std::size_t size) noexcept {
  const std::size_t alignment = size <= 16 ? 16 : 64;
  return (size + alignment - 1) / alignment * alignment;
}

}  // namespace

ReceivePool::ReceivePool(std::shared_ptr<Domain> domain, std::size_t count, std::size_t buffer_size)
    : count_(count),
      buffer_size_(buffer_size),
      stride_(stride_for(buffer_size)),
      may_batch_(domain->device()->behaviour().has_rnr_retry),
      region_(std::move(domain), count * stride_, IBV_ACCESS_LOCAL_WRITE | bulk_ordering()) {
  region_.publish();
  free_buffers_.reserve(count);
}

void ReceivePool::post_all(verbs::ReceiveTarget& target, WorkId id) {
  target_ = &target;
  id_ = id;
  for (std::uint32_t index = 0; index < count_; ++index) free_buffers_.push_back(index);
  post_free_buffers();
}

void ReceivePool::serve(std::shared_ptr<Engine> engine,
                        std::function<void(const Failure&)> on_post_failure) {
  engine_ = std::move(engine);
  on_post_failure_ = std::move(on_post_failure);
}

void ReceivePool::detach() noexcept {
  target_ = nullptr;
  if (engine_) engine_->forget(*this);
}

void ReceivePool::post_free_buffers() {
  std::array<ibv_recv_wr, chain_length> works;
  std::array<ibv_sge, chain_length> entries;
  const auto size = static_cast<std::uint32_t>(buffer_size_);
  const std::uint32_t lkey = region_.local_key();
  for (std::span left(free_buffers_); !left.empty();) {
    const std::size_t length = std::min(left.size(), chain_length);
    for (std::size_t at = 0; at < length; ++at) {
      entries[at] = {reinterpret_cast<std::uintptr_t>(buffer(left[at])), size, lkey};
      works[at] = {id_.for_receive(left[at]), works.data() + at + 1, &entries[at], size != 0};
    }
    works[length - 1].next = nullptr;
    target_->post_receive(works[0]);
    posted_ += length;
    left = left.subspan(length);
  }
  free_buffers_.clear();
}

Arrival ReceivePool::note_arrival(const ibv_wc& completion) noexcept {
  --posted_;
  const bool has_immediate = (completion.wc_flags & IBV_WC_WITH_IMM) != 0;
  return {
      .buffer_index = WorkId(completion.wr_id).index(),
      .size = completion.byte_len,
      .immediate = has_immediate ? boost::endian::big_to_native(completion.imm_data) : 0,
      .has_immediate = has_immediate,
      .is_write = completion.opcode == IBV_WC_RECV_RDMA_WITH_IMM,
  };
}

void ReceivePool::lend(const Arrival& arrival, Message& message) {
  ++lent_;
  Internals::owner(message) = shared_from_this();
  Internals::data(message) = bytes_of(arrival);
  Internals::arrival(message) = arrival;
}

[[gnu::flatten]] void ReceivePool::take_back(std::uint32_t index) noexcept {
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
  if (!can_wait || !engine_->hold(*this)) flush_batch();
}

[[gnu::noinline]] void ReceivePool::flush_batch() noexcept {
  try {
    if (target_ != nullptr) post_free_buffers();
  } catch (const Failure& failure) {
    detach();
    on_post_failure_(failure);
  }
}

}  // namespace asio_rdma::detail
