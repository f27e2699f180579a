#include "transfer/receive_pool.hpp"

#include <array>
#include <boost/endian/conversion.hpp>
#include <numeric>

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
    : may_batch_(domain->device()->behaviour().has_rnr_retry),
      region_(std::in_place, std::move(domain), count * stride_for(buffer_size),
              IBV_ACCESS_LOCAL_WRITE | bulk_ordering()) {
  region_->publish();
  free_buffers_.reserve(count);
  use({region_->data(), region_->local_key(), static_cast<std::uint32_t>(count), buffer_size,
       stride_for(buffer_size)});
}

ReceivePool::ReceivePool(const ReceiveBuffers& buffers, std::size_t depth) {
  free_buffers_.reserve(depth);
  use(buffers);
}

void ReceivePool::use(const ReceiveBuffers& buffers) noexcept {
  buffers_ = buffers;
  single_.entry = {0, static_cast<std::uint32_t>(buffers.size), buffers.local_key};
  single_.work = {0, nullptr, &single_.entry, buffers.size != 0};
  free_buffers_.resize(buffers.count);
  std::iota(free_buffers_.begin(), free_buffers_.end(), buffers.first_index);
}

void ReceivePool::post_all(verbs::ReceiveTarget& target, WorkId id) {
  target_ = &target;
  id_ = id;
  post_free_buffers();
}

void ReceivePool::switch_to(const ReceiveBuffers& buffers) noexcept {
  use(buffers);
  flush_batch();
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

void ReceivePool::describe(std::uint32_t index, Request& request) const noexcept {
  request.work.wr_id = id_.for_receive(index);
  request.entry.addr = reinterpret_cast<std::uintptr_t>(buffers_.at(index));
}

void ReceivePool::post_free_buffers() {
  std::array<Request, chain_length> requests;
  for (std::span left(free_buffers_); !left.empty();) {
    const std::size_t length = std::min(left.size(), chain_length);
    ibv_recv_wr* first = nullptr;
    for (std::size_t at = length; at-- != 0; first = &requests[at].work) {
      Request& request = requests[at] = single_;
      request.work.next = first;
      request.work.sg_list = &request.entry;
      describe(left[at], request);
    }
    target_->post_receive(*first);
    posted_ += length;
    left = left.subspan(length);
  }
  free_buffers_.clear();
}

Arrival ReceivePool::arrival_of(const ibv_wc& completion) noexcept {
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

template <class Post>
void ReceivePool::try_to(Post post) noexcept {
  try {
    post();
  } catch (const Failure& failure) {
    detach();
    on_post_failure_(failure);
  }
}

void ReceivePool::post_again(std::uint32_t index) noexcept {
  if (target_ == nullptr) return;
  if (engine_->is_in_handlers() || !free_buffers_.empty()) return post_in_batch(index);
  post_single(index);
}

void ReceivePool::post_single(std::uint32_t index) noexcept {
  try_to([&] {
    describe(index, single_);
    target_->post_receive(single_.work);
    ++posted_;
  });
}

[[gnu::noinline]] void ReceivePool::post_in_batch(std::uint32_t index) noexcept {
  free_buffers_.push_back(index);
  const bool can_wait = may_batch_ && free_buffers_.size() < std::min(chain_length, posted_);
  if (!can_wait || !engine_->hold(*this)) flush_batch();
}

[[gnu::noinline]] void ReceivePool::flush_batch() noexcept {
  if (target_ == nullptr) return;
  if (free_buffers_.size() != 1) return try_to([&] { post_free_buffers(); });
  const std::uint32_t index = free_buffers_.front();
  free_buffers_.clear();
  post_single(index);
}

}  // namespace asio_rdma::detail
