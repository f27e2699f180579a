#pragma once

#include <infiniband/verbs.h>

#include <cstddef>
#include <functional>

#include "seam/library/mailbox.hpp"

/// Keeps the books of queue pairs and completion queues the way that mlx5 does.
namespace seam {

void add_completion_queue(const ibv_cq& queue, int capacity);
void remove_completion_queue(const ibv_cq& queue);
void note_event(const ibv_cq& queue);
void note_acknowledgement(const ibv_cq& queue, unsigned events);

void add_queue_pair(ibv_qp& queue_pair, const ibv_qp_init_attr& granted);
/// Its entries that are still in a completion queue are never seen.
void remove_queue_pair(const ibv_qp& queue_pair);
void add_shared_queue(const ibv_srq& queue, std::size_t depth);
void remove_shared_queue(const ibv_srq& queue);
void set_read_depth(const ibv_qp& queue_pair, unsigned depth);

/// These three ask the queue pair's `Imitation`, if it has one.
bool allows_move(const ibv_qp& queue_pair, ibv_qp_state state);
bool destroy_waits(const ibv_qp& queue_pair);
void with_mailbox(const ibv_qp& queue_pair, const std::function<void(Mailbox&)>& use);

int post(ibv_qp& queue_pair, ibv_send_wr* chain, ibv_send_wr** refused);
int post(ibv_qp& queue_pair, ibv_recv_wr* chain, ibv_recv_wr** refused);
int post(ibv_srq& queue, ibv_recv_wr* chain, ibv_recv_wr** refused);
int poll(ibv_cq& queue, int count, ibv_wc* entries);

}  // namespace seam
