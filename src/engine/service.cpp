#include <boost/asio/posix/stream_descriptor.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/strand.hpp>
#include <boost/asio/system_executor.hpp>
#include <boost/asio/thread_pool.hpp>

#include "engine/engine.hpp"

namespace asio_rdma::detail {
namespace {

/// Ties an engine to the life of a context. The engine itself can live longer, for a `Message`.
class Service final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit Service(asio::execution_context& context) : service(context) {}

  std::shared_ptr<Engine> engine(const asio::any_io_executor& executor) {
    const std::lock_guard lock(mutex_);
    if (!engine_) engine_ = std::make_shared<Engine>(executor);
    return engine_;
  }

 private:
  void shutdown() override {
    if (engine_) engine_->shut_down();
  }

  std::mutex mutex_;
  std::shared_ptr<Engine> engine_;
};

/// Takes one strand off `executor`, if that is a strand of one of the `Inner` executors.
template <class... Inner>
bool unwrap_strand(asio::any_io_executor& executor) {
  const auto unwrap = [&]<class Strand>(std::type_identity<Strand>) {
    if (executor.target_type() != typeid(Strand)) return false;
    executor = asio::any_io_executor(executor.target<Strand>()->get_inner_executor());
    return true;
  };
  return (unwrap(std::type_identity<asio::strand<Inner>>()) || ...);
}

/// The engine serves the whole context, so it should neither sit on one object's strand nor count
/// as work. An executor that is not known here still serves, only without parallelism.
asio::any_io_executor innermost(asio::any_io_executor executor) {
  do {
    executor = asio::prefer(executor, asio::execution::outstanding_work_t::untracked);
  } while (unwrap_strand<asio::io_context::executor_type, asio::thread_pool::executor_type,
                         asio::system_executor, asio::any_io_executor>(executor));
  return executor;
}

}  // namespace

std::shared_ptr<Engine> engine_of(const asio::any_io_executor& executor) {
  asio::execution_context& context = asio::query(executor, asio::execution::context);
  if (!asio::has_service<Service>(context)) {
    // Services end newest first. These make the ones that the engine uses older than its own.
    const asio::posix::stream_descriptor descriptor(executor);
    const asio::steady_timer timer(executor);
  }
  return asio::use_service<Service>(context).engine(innermost(executor));
}

}  // namespace asio_rdma::detail
