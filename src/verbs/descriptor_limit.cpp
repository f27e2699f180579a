#include "verbs/descriptor_limit.hpp"

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>

#include "verbs/failure.hpp"

namespace asio_rdma::verbs {

// The kernel gives out the lowest numbers first, so the free ones are at the top.
bool has_free_descriptors(std::size_t count) noexcept {
  std::array<pollfd, 16> batch{};
  const auto is_free = [](const pollfd& entry) { return (entry.revents & POLLNVAL) != 0; };
  std::size_t found = 0;
  for (int next = getdtablesize(); next > 0 && found < count;) {
    const int size = std::min(next, static_cast<int>(batch.size()));
    std::generate_n(batch.begin(), size, [&] { return pollfd{--next, 0, 0}; });
    if (poll(batch.data(), static_cast<nfds_t>(size), 0) < 0) return true;
    found += static_cast<std::size_t>(std::count_if(batch.begin(), batch.begin() + size, is_free));
  }
  return found >= count;
}

void require_free_descriptors(std::string_view call, std::size_t count) {
  if (!has_free_descriptors(count)) fail_call(call, EMFILE);
}

int true_reason(int number) noexcept {
  return number == ENODEV && !has_free_descriptors(descriptors_for_a_device) ? EMFILE : number;
}

}  // namespace asio_rdma::verbs
