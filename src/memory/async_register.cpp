#include <asio_rdma/async_register.hpp>
#include <mutex>

#include "engine/blocking_calls.hpp"
#include "engine/engine.hpp"
#include "verbs/fork_guard.hpp"

namespace asio_rdma::detail {
namespace {

// A share of the threads for registrations alone, so that large ones hold up no handshake.
constexpr const char* registration_group = "registration";

/// What a thread of the pool and the context share of one registration.
class RegionJob {
 public:
  explicit RegionJob(RegionOrder order) noexcept : order_(std::move(order)) {}

  void run() {
    const std::lock_guard lock(running_);
    if (!claim()) return;
    const auto [domain, memory, is_writable, access] = std::move(order_);
    region_ = is_writable ? MemoryRegion(domain, memory, access)
                          : MemoryRegion(domain, asio::const_buffer(memory), access);
  }

  /// True for whoever comes first: `run`, or a cancellation.
  bool claim() noexcept { return !claimed_.test_and_set(); }

  /// Waits for `run` if that has begun.
  MemoryRegion take_region() noexcept {
    const std::lock_guard lock(running_);
    return std::move(region_);
  }

 private:
  RegionOrder order_;
  std::atomic_flag claimed_;
  std::mutex running_;
  MemoryRegion region_;
};

/// One `async_register`.
class Registrar final : public IoObject {
 public:
  using IoObject::IoObject;

  void start(OperationWith<MemoryRegion>& operation, const RegionOrder& order) {
    const Lock held = begin(operation);
    operation_ = &operation;
    retain();
    const std::optional<Failure> failure = failure_of([&] {
      verbs::refuse_in_forked_child();
      job_ = std::make_shared<RegionJob>(order);
      call_.start(
          engine(), registration_group, [job = job_] { job->run(); },
          [this](const std::optional<Failure>& failure) {
            operation_->result = job_->take_region();
            end(failure ? failure->code() : error_code());
          });
    });
    if (failure) end(failure->code());
  }

  void cancel(Cancellation) override {
    if (operation_ != nullptr && job_->claim()) end(asio::error::operation_aborted);
  }

  // The caller may free the memory as soon as the context has gone, so no key may outlive this.
  void fail(const Failure& failure) override {
    if (operation_ == nullptr) return;
    if (!job_->claim() && !verbs::in_forked_child()) job_->take_region();
    end(failure.code());
  }

 private:
  void end(error_code error) noexcept {
    call_.abandon();
    complete(*std::exchange(operation_, nullptr), error);
    release();
  }

  OperationWith<MemoryRegion>* operation_ = nullptr;
  std::shared_ptr<RegionJob> job_;
  BlockingCall call_;
};

}  // namespace

void start_registering(const IoExecutor& io, OperationWith<MemoryRegion>& operation,
                       const RegionOrder& order) {
  std::shared_ptr<Registrar> registrar;
  const auto make = [&] { registrar = std::make_shared<Registrar>(engine_of(io.executor)); };
  if (prepare(io, operation, make)) registrar->start(operation, order);
}

}  // namespace asio_rdma::detail
