#include "stream/stream_service.hpp"

#include <mutex>
#include <vector>

#include "stream/stream_state.hpp"

namespace asio_rdma::detail {
namespace {

/// A pending handler often owns its stream, and only this breaks that cycle.
class StreamService final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit StreamService(asio::execution_context& context) : service(context) {}

  void add(std::weak_ptr<StreamState> stream) {
    const std::lock_guard lock(mutex_);
    if (streams_.size() >= next_sweep_) {
      std::erase_if(streams_, [](const auto& each) { return each.expired(); });
      next_sweep_ = 2 * streams_.size() + 8;
    }
    streams_.push_back(std::move(stream));
  }

 private:
  void shutdown() override {
    for (const auto& weak : std::exchange(streams_, {})) {
      if (const std::shared_ptr<StreamState> stream = weak.lock()) stream->abandon();
    }
  }

  std::mutex mutex_;
  std::vector<std::weak_ptr<StreamState>> streams_;
  std::size_t next_sweep_ = 0;
};

}  // namespace

void abandon_with_context(const asio::any_io_executor& executor,
                          std::weak_ptr<StreamState> stream) {
  asio::use_service<StreamService>(asio::query(executor, asio::execution::context))
      .add(std::move(stream));
}

}  // namespace asio_rdma::detail
