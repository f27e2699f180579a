#include "memory/ordering.hpp"

#include <infiniband/verbs.h>
#include <strings.h>

#include <algorithm>
#include <asio_rdma/detail/asio.hpp>
#include <cstdlib>

#include "verbs/failure.hpp"

namespace asio_rdma::detail {

unsigned bulk_ordering() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  const char* const value = std::getenv("ASIO_RDMA_RELAXED_ORDERING");
  const auto is_one_of = [value](std::initializer_list<const char*> words) {
    return std::ranges::any_of(words,
                               [&](const char* word) { return strcasecmp(value, word) == 0; });
  };
  if (value == nullptr || is_one_of({"", "1", "on", "yes", "true"})) {
    return IBV_ACCESS_RELAXED_ORDERING;
  }
  if (is_one_of({"0", "off", "no", "false"})) return 0;
  throw verbs::Failure(asio::error::invalid_argument, "ASIO_RDMA_RELAXED_ORDERING must be 0 or 1");
}

}  // namespace asio_rdma::detail
