#include "verbs/completion_queue.hpp"

#include <bit>
#include <cerrno>
#include <utility>

#include "verbs/descriptor.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {
namespace {

// Acknowledging takes a mutex, so it is done for many events at once.
constexpr unsigned events_per_acknowledgement = 256;

}  // namespace

CompletionChannel::CompletionChannel(DeviceContext::Pointer device)
    : device_(std::move(device)), vector_(device_->next_completion_vector()) {
  refuse_in_forked_child();
  device_->prepare_for_queues();
  const ObservedCall call("ibv_create_comp_channel");
  channel_.reset(core().ibv_create_comp_channel(device_->get()));
  call.end(channel_ ? 0 : errno);
  if (!channel_) fail_call("ibv_create_comp_channel", errno);
  make_non_blocking(channel_->fd);
}

CompletionQueue* CompletionChannel::next_event() {
  refuse_in_forked_child();
  ibv_cq* cq = nullptr;
  void* context = nullptr;
  if (core().ibv_get_cq_event(get(), &cq, &context) != 0) {
    if (errno == EAGAIN || errno == EINTR) return nullptr;
    fail_call("ibv_get_cq_event", errno);
  }
  auto* queue = static_cast<CompletionQueue*>(context);
  queue->count_event();
  return queue;
}

CompletionQueue::CompletionQueue(std::shared_ptr<CompletionChannel> channel, std::size_t capacity)
    : channel_(std::move(channel)), capacity_(capacity) {
  refuse_in_forked_child();
  const std::size_t bytes = std::bit_ceil(capacity + 1) * bytes_per_entry;
  charge_ = channel_->device()->charge_for_queue(bytes);
  const ObservedCall creation("ibv_create_cq");
  cq_.reset(core().ibv_create_cq(channel_->device()->get(), static_cast<int>(capacity), this,
                                 channel_->get(), channel_->vector()));
  creation.end(cq_ ? 0 : errno, [&] {
    return "cqe " + std::to_string(capacity) + ", comp_vector " +
           std::to_string(channel_->vector());
  });
  if (!cq_) fail_allocation("ibv_create_cq", errno, bytes);

  const ObservedCall arming("ibv_req_notify_cq");
  arm();
  arming.end(0);
}

// Destroying a queue waits until exactly as many events are acknowledged as were fetched.
CompletionQueue::~CompletionQueue() { acknowledge_events(); }

void CompletionQueue::count_event() noexcept {
  armed_ = false;
  if (++unacknowledged_events_ == events_per_acknowledgement) acknowledge_events();
}

void CompletionQueue::acknowledge_events() noexcept {
  if (unacknowledged_events_ == 0 || in_forked_child()) return;
  core().ibv_ack_cq_events(get(), std::exchange(unacknowledged_events_, 0));
}

std::string_view name_of(ibv_wc_status status) noexcept { return core().ibv_wc_status_str(status); }

}  // namespace asio_rdma::verbs
