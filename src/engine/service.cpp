#include <set>

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

/// Ties an engine to the life of a context. The engine itself can live longer, for a `Message`.
class Service final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  /// Services end newest first. The engine's constructor makes those that it uses, which are so
  /// older than this one.
  explicit Service(asio::execution_context& context)
      : service(context), engine_(std::make_shared<Engine>(context)) {
    const std::lock_guard lock(all().mutex);
    all().engines.insert(engine_);
  }
  Service(const Service&) = delete;
  Service& operator=(const Service&) = delete;
  ~Service() override {
    const std::lock_guard lock(all().mutex);
    all().engines.erase(engine_);
  }

  [[nodiscard]] const std::shared_ptr<Engine>& engine() const noexcept { return engine_; }

  /// For the contexts that are left when a program calls exit(). It runs after the destructors of
  /// the program's static objects, which may still use a context.
  [[gnu::destructor(101)]] static void stop_all() {
    std::unique_lock lock(all().mutex);
    const auto engines = std::exchange(all().engines, {});
    lock.unlock();
    for (const std::shared_ptr<Engine>& engine : engines) engine->stop_at_exit();
  }

 private:
  struct Registry {
    std::mutex mutex;
    std::set<std::shared_ptr<Engine>> engines;
  };

  static Registry& all() {
    // Never destroyed, since `stop_all` comes later.
    static Registry* const registry = [] {
      const auto unlock = [] { all().mutex.unlock(); };
      pthread_atfork([] { all().mutex.lock(); }, unlock, unlock);
      return new Registry;
    }();
    return *registry;
  }

  void shutdown() override { engine_->shut_down(); }

  void notify_fork(asio::execution_context::fork_event event) override {
    if (event != asio::execution_context::fork_child) return;
    const Lock held = engine_->lock();
    engine_->blocking_calls().leave_parent();
  }

  std::shared_ptr<Engine> engine_;
};

}  // namespace

std::shared_ptr<Engine> engine_of(const asio::any_io_executor& executor) {
  const auto& service = asio::use_service<Service>(asio::query(executor, asio::execution::context));
  service.engine()->identify_context(executor);
  return service.engine();
}

}  // namespace asio_rdma::detail
