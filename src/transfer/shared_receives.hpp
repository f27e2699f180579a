#pragma once

#include <asio_rdma/connection_limits.hpp>
#include <memory>
#include <optional>
#include <unordered_map>

#include "engine/tracer.hpp"
#include "transfer/receive_pool.hpp"
#include "verbs/shared_receive_queue.hpp"

namespace asio_rdma::detail {

/// A shared receive queue with its buffers, for as long as a connection uses it.
///
/// Its receives belong to no queue pair until they complete, so it hands each completion on by that
/// queue pair's number. It needs the engine's lock, even to be destroyed.
class SharedReceives final : private CompletionSink {
 public:
  /// The one that the context has for this domain, depth and buffer size, or else a new one.
  static std::shared_ptr<SharedReceives> of(const std::shared_ptr<Engine>& engine,
                                            const std::shared_ptr<Domain>& domain,
                                            const ConnectionLimits& limits);

  SharedReceives(const std::shared_ptr<Engine>& engine, const std::shared_ptr<Domain>& domain,
                 const ConnectionLimits& limits);
  SharedReceives(const SharedReceives&) = delete;
  SharedReceives& operator=(const SharedReceives&) = delete;
  ~SharedReceives();

  [[nodiscard]] const std::shared_ptr<verbs::SharedReceiveQueue>& queue() const noexcept {
    return queue_;
  }
  [[nodiscard]] const std::shared_ptr<ReceivePool>& pool() const noexcept { return pool_; }
  [[nodiscard]] SharedRoom& room() noexcept { return room_; }

  void join(std::uint32_t queue_pair_number, CompletionSink& member);
  /// What completes for that queue pair from now on is posted again unseen.
  void leave(std::uint32_t queue_pair_number) noexcept { members_.erase(queue_pair_number); }

 private:
  void post_buffers(const std::shared_ptr<Engine>& engine);
  void on_completion(const ibv_wc& completion) override;
  void on_completions_lost(const Failure& failure) override;

  Engine& engine_;
  /// Only while transfers are traced.
  std::optional<Tracer> tracer_;
  const Domain* domain_;
  std::shared_ptr<ReceivePool> pool_;
  std::shared_ptr<verbs::SharedReceiveQueue> queue_;
  SharedRoom room_;
  std::optional<Completions::Slot> slot_;
  std::unordered_map<std::uint32_t, CompletionSink*> members_;
  bool failed_ = false;
};

}  // namespace asio_rdma::detail
