#include "socket/fallback.hpp"

#include <atomic>
#include <cstdlib>
#include <filesystem>

#include "engine/tracer.hpp"
#include "verbs/notice.hpp"

namespace asio_rdma {
namespace {

std::atomic<std::uint64_t> fallbacks_so_far{0};

bool machine_has_device() {
  std::error_code error;
  return !std::filesystem::is_empty("/sys/class/infiniband", error) && !error;
}

}  // namespace

std::uint64_t fallback_count() noexcept { return fallbacks_so_far; }

TransportPolicy detail::policy_in_force(const FallbackOptions& options) {
  const char* setting = std::getenv("ASIO_RDMA_TRANSPORT");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view name = setting != nullptr ? setting : "";
  if (name.empty()) return options.policy;
  if (name == "rdma_only") return TransportPolicy::rdma_only;
  if (name == "prefer_rdma") return TransportPolicy::prefer_rdma;
  if (name == "tcp_only") return TransportPolicy::tcp_only;
  throw Failure(error::unknown_policy, "ASIO_RDMA_TRANSPORT is '" + std::string(name) + "'");
}

void detail::report_fallback(Engine& engine, const Failure& reason) noexcept {
  const bool is_first = fallbacks_so_far++ == 0;
  failure_of([&] {
    Tracer(engine).on_call("fallback to TCP", {}, 0, reason.what());
    if (!is_first || !machine_has_device()) return;
    verbs::give_notice(std::string("using TCP, not RDMA (said once): ") + reason.what());
  });
}

}  // namespace asio_rdma
