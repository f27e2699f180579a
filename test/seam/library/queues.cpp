#include "seam/library/queues.hpp"

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <unordered_map>

#include "seam/library/devices.hpp"
#include "seam/library/imitation.hpp"
#include "seam/library/plan.hpp"
#include "seam/library/requests.hpp"

namespace seam {
namespace {

/// Stands in for a request's `wr_id` at the device. Unlike that, or the number of a queue pair, it
/// is never used again.
using Ticket = std::uint64_t;

struct CompletionQueue {
  std::size_t room = 0;
  unsigned unacknowledged_events = 0;
  /// Taken from the device, and not yet polled.
  std::deque<ibv_wc> due{};
};

struct WorkQueue {
  CompletionQueue* completions = nullptr;
  std::size_t depth = 0;
  std::set<Ticket> tickets{};
  std::shared_ptr<Imitation> imitation{};
};

struct QueuePair {
  Grant grant;
  bool signals_all = false;
  WorkQueue sends;
  WorkQueue receives;
};

struct Request {
  WorkQueue* queue;
  std::uint64_t id;
  bool is_send;
  bool signalled;
};

std::mutex mutex;
auto& completion_queues = *new std::map<const ibv_cq*, CompletionQueue>;
auto& queue_pairs = *new std::map<const ibv_qp*, QueuePair>;
auto& shared_queues = *new std::map<const ibv_srq*, WorkQueue>;
// Which completion queue a shared receive needs is not known when it is posted.
CompletionQueue& any_completion_queue = *new CompletionQueue{.room = SIZE_MAX};
auto& requests = *new std::unordered_map<Ticket, Request>;
Ticket last_ticket = 0;

Request describe(QueuePair& owner, const ibv_send_wr& work) {
  return {&owner.sends, work.wr_id, true,
          owner.signals_all || (work.send_flags & IBV_SEND_SIGNALED) != 0};
}

Request describe(QueuePair& owner, const ibv_recv_wr& work) {
  return {&owner.receives, work.wr_id, false, true};
}

Ticket admit(const Request& request) {
  WorkQueue& queue = *request.queue;
  require(
      queue.tickets.size() < queue.depth,
      "a work queue is full: a slot is free only once its completion, or a later one, is polled");
  // Unsignalled requests count too, since they complete when they are flushed.
  require(queue.completions->room != 0, "more can complete than the completion queue holds");
  --queue.completions->room;
  queue.tickets.insert(++last_ticket);
  requests.emplace(last_ticket, request);
  return last_ticket;
}

void release(Ticket ticket) {
  WorkQueue& queue = *requests.at(ticket).queue;
  ++queue.completions->room;
  queue.tickets.erase(ticket);
  requests.erase(ticket);
}

Ticket admit(ibv_qp& queue_pair, const auto& work) {
  QueuePair& owner = queue_pairs.at(&queue_pair);
  check_request(queue_pair, owner.grant, work);
  return admit(describe(owner, work));
}

Ticket admit(ibv_srq& queue, const ibv_recv_wr& work) {
  return admit({&shared_queues.at(&queue), work.wr_id, false, true});
}

template <class Queue, class Work>
int post_with(const auto& provider, Queue& queue, Work* chain, Work** refused) {
  const std::lock_guard lock(mutex);
  for (Work* work = chain; work != nullptr; work = work->next) work->wr_id = admit(queue, *work);
  const int result = provider(&queue, chain, refused);
  bool posted = true;
  for (Work* work = chain; work != nullptr; work = work->next) {
    const Ticket ticket = work->wr_id;
    work->wr_id = requests.at(ticket).id;
    if (result != 0 && work == *refused) posted = false;
    if (!posted) release(ticket);
  }
  return result;
}

/// Only four fields of a failed completion are defined. The opcode is made to mislead.
void scramble(ibv_wc& entry, bool is_send) {
  const ibv_wc defined = entry;
  std::memset(&entry, 0xa7, sizeof entry);
  entry.wr_id = defined.wr_id;
  entry.status = settings().flush_hides_status ? IBV_WC_WR_FLUSH_ERR : defined.status;
  entry.qp_num = defined.qp_num;
  entry.vendor_err = defined.vendor_err;
  entry.opcode = is_send ? IBV_WC_RECV_RDMA_WITH_IMM : IBV_WC_SEND;
  note([](Record& record) { ++record.failed_completions; });
}

/// False for an entry of a queue pair that has been destroyed.
bool retire(ibv_wc& entry) {
  const Ticket ticket = entry.wr_id;
  const auto found = requests.find(ticket);
  if (found == requests.end()) return false;
  const Request request = found->second;
  // Earlier signalled ones stay, since Soft-iWARP completes out of order.
  for (auto earlier = request.queue->tickets.begin(); *earlier != ticket;) {
    const Ticket passed = *earlier++;
    if (!requests.at(passed).signalled) release(passed);
  }
  release(ticket);
  const auto is_its = [&](const auto& each) { return each.first->qp_num == entry.qp_num; };
  if (request.queue->completions == &any_completion_queue &&
      std::none_of(queue_pairs.begin(), queue_pairs.end(), is_its)) {
    return false;
  }
  entry.wr_id = request.id;
  if (entry.status != IBV_WC_SUCCESS) scramble(entry, request.is_send);
  return true;
}

void take_in(const ibv_wc& entry, std::deque<ibv_wc>& due) {
  const auto found = requests.find(entry.wr_id);
  if (found == requests.end()) return;
  Imitation* const imitation = found->second.queue->imitation.get();
  if (imitation == nullptr) return due.push_back(entry);
  for (const ibv_wc& each : imitation->report(entry, found->second.is_send)) due.push_back(each);
}

Imitation* imitation_of(const ibv_qp& queue_pair) {
  return queue_pairs.at(&queue_pair).sends.imitation.get();
}

}  // namespace

void add_completion_queue(const ibv_cq& queue, int capacity) {
  const std::lock_guard lock(mutex);
  completion_queues[&queue] = {.room = static_cast<std::size_t>(capacity)};
}

void remove_completion_queue(const ibv_cq& queue) {
  const std::lock_guard lock(mutex);
  require(completion_queues.at(&queue).unacknowledged_events == 0,
          "a completion queue is destroyed with unacknowledged events, which waits for ever");
  completion_queues.erase(&queue);
}

void note_event(const ibv_cq& queue) {
  const std::lock_guard lock(mutex);
  ++completion_queues.at(&queue).unacknowledged_events;
}

void note_acknowledgement(const ibv_cq& queue, unsigned events) {
  const std::lock_guard lock(mutex);
  unsigned& unacknowledged = completion_queues.at(&queue).unacknowledged_events;
  require(events <= unacknowledged, "more events are acknowledged than were fetched");
  unacknowledged -= events;
}

void add_queue_pair(ibv_qp& queue_pair, const ibv_qp_init_attr& granted) {
  const Personality& personality = personality_of(*queue_pair.context);
  const std::shared_ptr<Imitation> imitation =
      personality ? std::make_shared<Imitation>(personality, queue_pair, granted.cap) : nullptr;
  const std::lock_guard lock(mutex);
  queue_pairs[&queue_pair] = {
      .grant = {.capacities = granted.cap},
      .signals_all = granted.sq_sig_all != 0,
      .sends = {&completion_queues.at(granted.send_cq), granted.cap.max_send_wr, {}, imitation},
      .receives = {&completion_queues.at(granted.recv_cq), granted.cap.max_recv_wr, {}, imitation},
  };
}

void remove_queue_pair(const ibv_qp& queue_pair) {
  const std::lock_guard lock(mutex);
  QueuePair& doomed = queue_pairs.at(&queue_pair);
  for (const WorkQueue* queue : {&doomed.sends, &doomed.receives}) {
    while (!queue->tickets.empty()) release(*queue->tickets.begin());
  }
  queue_pairs.erase(&queue_pair);
}

void add_shared_queue(const ibv_srq& queue, std::size_t depth) {
  const std::lock_guard lock(mutex);
  shared_queues[&queue] = {&any_completion_queue, depth};
}

void remove_shared_queue(const ibv_srq& queue) {
  const std::lock_guard lock(mutex);
  const WorkQueue& doomed = shared_queues.at(&queue);
  while (!doomed.tickets.empty()) release(*doomed.tickets.begin());
  shared_queues.erase(&queue);
}

void set_read_depth(const ibv_qp& queue_pair, unsigned depth) {
  const std::lock_guard lock(mutex);
  queue_pairs.at(&queue_pair).grant.read_depth = depth;
}

bool allows_move(const ibv_qp& queue_pair, ibv_qp_state state) {
  const std::lock_guard lock(mutex);
  Imitation* const imitation = imitation_of(queue_pair);
  return imitation == nullptr || imitation->allows_move_to(state);
}

bool destroy_waits(const ibv_qp& queue_pair) {
  const std::lock_guard lock(mutex);
  const Imitation* const imitation = imitation_of(queue_pair);
  return imitation != nullptr && imitation->destroy_waits();
}

void with_mailbox(const ibv_qp& queue_pair, const std::function<void(Mailbox&)>& use) {
  const std::lock_guard lock(mutex);
  Imitation* const imitation = imitation_of(queue_pair);
  if (imitation != nullptr && imitation->mailbox() != nullptr) use(*imitation->mailbox());
}

int post(ibv_qp& queue_pair, ibv_send_wr* chain, ibv_send_wr** refused) {
  const auto provider = provider_of(*queue_pair.context).calls.post_send;
  const auto pass_on = [&](ibv_qp* target, ibv_send_wr* first, ibv_send_wr** bad) {
    Imitation* const imitation = imitation_of(*target);
    return imitation != nullptr ? imitation->post(first, bad, queue_pairs.at(target).signals_all)
                                : provider(target, first, bad);
  };
  return post_with(pass_on, queue_pair, chain, refused);
}

int post(ibv_qp& queue_pair, ibv_recv_wr* chain, ibv_recv_wr** refused) {
  return post_with(provider_of(*queue_pair.context).calls.post_recv, queue_pair, chain, refused);
}

int post(ibv_srq& queue, ibv_recv_wr* chain, ibv_recv_wr** refused) {
  return post_with(provider_of(*queue.context).calls.post_srq_recv, queue, chain, refused);
}

int poll(ibv_cq& queue, int count, ibv_wc* entries) {
  const auto provider = provider_of(*queue.context).calls.poll_cq;
  const std::lock_guard lock(mutex);
  std::deque<ibv_wc>& due = completion_queues.at(&queue).due;
  int kept = 0;
  while (kept < count) {
    if (due.empty()) {
      const int result = provider(&queue, 1, &entries[kept]);
      if (result <= 0) return kept == 0 ? result : kept;
      take_in(entries[kept], due);
      continue;
    }
    entries[kept] = due.front();
    due.pop_front();
    if (retire(entries[kept])) ++kept;
  }
  return kept;
}

}  // namespace seam
