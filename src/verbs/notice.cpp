#include "verbs/notice.hpp"

#include <asio_rdma/notices.hpp>
#include <atomic>
#include <cstdio>
#include <cstdlib>

namespace asio_rdma {
namespace {

std::atomic<bool> notices_are_silenced{false};

}  // namespace

void silence_notices(bool is_silent) noexcept { notices_are_silenced = is_silent; }

void verbs::give_notice(std::string_view text) noexcept {
  const char* const setting = std::getenv("ASIO_RDMA_QUIET");  // NOLINT(concurrency-mt-unsafe)
  const std::string_view quiet = setting != nullptr ? setting : "";
  if (notices_are_silenced || (!quiet.empty() && quiet != "0")) return;
  static_cast<void>(
      std::fprintf(stderr, "asio_rdma: %.*s\n", static_cast<int>(text.size()), text.data()));
}

}  // namespace asio_rdma
