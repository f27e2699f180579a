#include <asio_rdma/default_options.hpp>
#include <mutex>

namespace asio_rdma::detail {
namespace {

template <class Options>
class DefaultOptions final : public asio::execution_context::service {
 public:
  static inline asio::execution_context::id id;

  explicit DefaultOptions(asio::execution_context& context) : service(context) {}

  static void store(const asio::any_io_executor& executor, const Options& options) {
    auto& self = asio::use_service<DefaultOptions>(asio::query(executor, asio::execution::context));
    const std::lock_guard lock(self.mutex_);
    self.options_ = options;
  }

  static void load(const asio::any_io_executor& executor, Options& options) noexcept {
    if (!executor) return;
    asio::execution_context& context = asio::query(executor, asio::execution::context);
    if (!asio::has_service<DefaultOptions>(context)) return;
    auto& self = asio::use_service<DefaultOptions>(context);
    const std::lock_guard lock(self.mutex_);
    options = self.options_;
  }

 private:
  void shutdown() override {}

  std::mutex mutex_;
  Options options_;
};

}  // namespace

void set_default_options(const asio::any_io_executor& executor, const StreamOptions& options) {
  DefaultOptions<StreamOptions>::store(executor, options);
}

void set_default_options(const asio::any_io_executor& executor, const MessageOptions& options) {
  DefaultOptions<MessageOptions>::store(executor, options);
}

void load_defaults(const asio::any_io_executor& executor, StreamOptions& options) noexcept {
  DefaultOptions<StreamOptions>::load(executor, options);
}

void load_defaults(const asio::any_io_executor& executor, MessageOptions& options) noexcept {
  DefaultOptions<MessageOptions>::load(executor, options);
}

}  // namespace asio_rdma::detail
