#include "transfer/queues.hpp"

#include "transfer/queue_sizes.hpp"
#include "verbs/blocking_pool.hpp"

namespace asio_rdma::detail {

Queues::~Queues() {
  if (slot_ || shared_receives_) stop(false);
}

void Queues::share_receives(const std::shared_ptr<Engine>& engine,
                            const std::shared_ptr<Domain>& domain) {
  if (limits_.receive_depth == 0) return;
  const std::size_t most = domain->description().limits().max_shared_receive_depth;
  if (most == 0) {
    throw Failure(asio::error::operation_not_supported,
                  domain->description().name() + " has no shared receive queues");
  }
  limits_.receive_depth = std::min(limits_.receive_depth, most);
  shared_receives_ = SharedReceives::of(engine, domain, limits_);
  shared_queue_ = shared_receives_->queue();
  receives_ = shared_receives_->pool();
  shares_receives_ = true;
}

void Queues::reserve_completions(std::shared_ptr<Engine> engine,
                                 const verbs::DeviceContext::Pointer& device,
                                 CompletionSource::Use use) {
  engine_ = std::move(engine);
  // Every work request can complete, even an unsignalled one: it does when it is flushed.
  const std::size_t entries =
      capacities_for(limits_).max_send_wr + (shares_receives_ ? 0 : limits_.receive_depth);
  Completions::Attachment attachment = engine_->completions().attach(
      *this, device, entries, use, shares_receives_ ? &shared_receives_->room() : nullptr);
  slot_ = attachment.slot;
  work_id_ = slot_->id;
  share_.emplace(std::move(attachment.share));
}

void Queues::pin_receive_buffers(std::shared_ptr<Domain> domain) {
  domain_ = std::move(domain);
  if (shares_receives_) return;
  receives_ =
      std::make_shared<ReceivePool>(domain_, limits_.receive_depth, limits_.receive_buffer_size);
}

void Queues::use_receive_buffers(std::shared_ptr<Domain> domain, const ReceiveBuffers& buffers) {
  domain_ = std::move(domain);
  operations_ = verbs::QueuePair::Operations::of_sockets;
  receives_ = std::make_shared<ReceivePool>(buffers, limits_.receive_depth);
}

void Queues::create_queue_pair(std::shared_ptr<verbs::CmId> id) {
  limits_.max_inline_size = std::max<std::size_t>(
      limits_.max_inline_size, domain_->device()->behaviour().longest_garbled_payload);
  ibv_qp_cap wanted = capacities_for(limits_);
  if (shares_receives_) wanted.max_recv_wr = wanted.max_recv_sge = 0;
  const std::shared_ptr<Domain> domain = std::move(domain_);
  queue_pair_ = std::make_unique<verbs::QueuePair>(std::move(id), domain, std::move(*share_),
                                                   wanted, std::move(shared_queue_), operations_);
  lower_to(queue_pair_->capacities(), limits_);
  sends_.emplace(*queue_pair_, work_id_, limits_, domain->device()->behaviour());
}

void Queues::post_receives() {
  if (!shares_receives_) receives_->post_all(*queue_pair_, work_id_);
}

void Queues::expect_completions() {
  engine_->assert_locked();
  if (!shares_receives_) return;
  shared_receives_->join(queue_pair_->get()->qp_num, *this);
  member_ = queue_pair_->get()->qp_num;
}

void Queues::after_next_completion(Clock::duration delay, std::function<void()> call) noexcept {
  after_completion_due_.clear();
  delay_after_completion_ = delay;
  after_completion_ = std::move(call);
}

void Queues::on_completion(const ibv_wc& completion) {
  early_completions_.push_back(completion);
  if (completion.status == IBV_WC_SUCCESS && after_completion_ && !after_completion_due_.is_set()) {
    engine_->deadlines().set(after_completion_due_, Clock::now() + delay_after_completion_);
  }
}

void Queues::move_to(std::shared_ptr<Engine> engine) {
  after_next_completion({}, nullptr);
  const std::shared_ptr<Engine> earlier = std::exchange(engine_, std::move(engine));
  earlier->completions().move_to(engine_->completions(), *slot_);
}

CompletionSink& Queues::traced(CompletionSink& sink, Tracer& tracer) {
  if (!Tracer::wants_transfers(*engine_)) return sink;
  transfer_trace_ = std::make_unique<TransferTrace>(tracer, sink);
  queue_pair_->observe_posts(tracer);
  return *transfer_trace_;
}

void Queues::start(CompletionSink& sink, std::function<void(const Failure&)> on_post_failure) {
  engine_->assert_locked();
  after_next_completion({}, nullptr);
  slot_->source->redirect(work_id_, sink);
  if (member_) shared_receives_->join(*member_, sink);
  if (!shares_receives_) receives_->serve(engine_, std::move(on_post_failure));
  for (const ibv_wc& completion : std::exchange(early_completions_, {})) {
    sink.on_completion(completion);
  }
  if (early_failure_) sink.on_completions_lost(*early_failure_);
}

void Queues::stop(bool keep_completions, const std::string& peer) noexcept {
  if (receives_ && !shares_receives_) receives_->detach();
  if (!keep_completions) leave_shared_receives();
  if (queue_pair_ && shares_receives_) {
    // So that it gives back a shared buffer that it is filling. Nothing waits for
    // LAST_WQE_REACHED, which some drivers never send.
    failure_of([&] { queue_pair_->move_to_error(); });
  }
  // Before, since hardware drops a destroyed queue pair's completions. After, since a software
  // device may have been adding one just then.
  if (keep_completions || shares_receives_) poll();
  if (!peer.empty())
    failure_of([&] { verbs::BlockingPool::instance().discard(peer, std::move(queue_pair_)); });
  queue_pair_.reset();
  if (keep_completions || shares_receives_) poll();
  detach();
  share_.reset();
  domain_.reset();
}

void Queues::detach() noexcept {
  leave_shared_receives();
  if (slot_) engine_->completions().detach(*std::exchange(slot_, std::nullopt));
  shared_receives_.reset();
  after_next_completion({}, nullptr);
}

void Queues::leave_shared_receives() noexcept {
  if (!member_) return;
  shared_receives_->leave(*std::exchange(member_, std::nullopt));
  for (const ibv_wc& completion : std::exchange(early_completions_, {})) {
    if (completion.status == IBV_WC_SUCCESS) shared_receives_->pool()->recycle(completion);
  }
}

}  // namespace asio_rdma::detail
