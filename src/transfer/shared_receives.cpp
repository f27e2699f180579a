#include "transfer/shared_receives.hpp"

namespace asio_rdma::detail {

std::shared_ptr<SharedReceives> SharedReceives::of(const std::shared_ptr<Engine>& engine,
                                                   const std::shared_ptr<Domain>& domain,
                                                   const ConnectionLimits& limits) {
  auto& known = engine->local<std::vector<std::weak_ptr<SharedReceives>>>();
  std::erase_if(known, [](const auto& each) { return each.expired(); });
  for (const auto& weak : known) {
    std::shared_ptr<SharedReceives> each = weak.lock();
    if (!each->failed_ && each->domain_ == domain.get() &&
        each->pool_->count() == limits.receive_depth &&
        each->pool_->buffer_size() == limits.receive_buffer_size) {
      return each;
    }
  }
  auto made = std::make_shared<SharedReceives>(engine, domain, limits);
  made->post_buffers(engine);
  known.push_back(made);
  return made;
}

SharedReceives::SharedReceives(const std::shared_ptr<Engine>& engine,
                               const std::shared_ptr<Domain>& domain,
                               const ConnectionLimits& limits)
    : engine_(*engine),
      domain_(domain.get()),
      pool_(
          std::make_shared<ReceivePool>(domain, limits.receive_depth, limits.receive_buffer_size)),
      queue_(std::make_shared<verbs::SharedReceiveQueue>(domain, limits.receive_depth)),
      room_{.entries = limits.receive_depth} {}

SharedReceives::~SharedReceives() {
  pool_->detach();
  if (slot_) engine_.completions().detach(*slot_);
}

void SharedReceives::post_buffers(const std::shared_ptr<Engine>& engine) {
  slot_ = engine_.completions().attach(*this, domain_->device(), 0).slot;
  pool_->serve(engine, [this](const Failure& failure) { on_completions_lost(failure); });
  const verbs::ObservedCall call("ibv_post_srq_recv");
  pool_->post_all(*queue_, slot_->id);
  call.end(0, [&] { return std::to_string(pool_->count()) + " buffers"; });
  if (Tracer::wants_transfers(engine_)) queue_->observe_posts(tracer_.emplace(engine_));
}

void SharedReceives::join(std::uint32_t queue_pair_number, CompletionSink& member) {
  members_[queue_pair_number] = &member;
}

void SharedReceives::on_completion(const ibv_wc& completion) {
  const auto member = members_.find(completion.qp_num);
  // Unlike a queue pair's own buffers, these outlive a failure.
  if (member == members_.end() || completion.status != IBV_WC_SUCCESS) pool_->recycle(completion);
  if (member != members_.end()) member->second->on_completion(completion);
}

void SharedReceives::on_completions_lost(const Failure& failure) {
  failed_ = true;
  for (const auto& [number, member] : members_) member->on_completions_lost(failure);
}

}  // namespace asio_rdma::detail
