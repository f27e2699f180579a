#include "seam/library/requests.hpp"

#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "seam/library/devices.hpp"
#include "seam/library/personality.hpp"
#include "seam/library/plan.hpp"

namespace seam {
namespace {

constexpr unsigned remote_access =
    IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_ATOMIC;

std::mutex mutex;
auto& access_by_key = *new std::map<std::pair<const ibv_pd*, std::uint32_t>, unsigned>;

/// Nothing for an unknown key, which the software devices refuse by themselves.
std::optional<unsigned> access_of(const ibv_qp& queue_pair, const ibv_sge& segment) {
  const std::lock_guard lock(mutex);
  const auto found = access_by_key.find({queue_pair.pd, segment.lkey});
  return found == access_by_key.end() ? std::nullopt : std::optional(found->second);
}

std::span<const ibv_sge> checked_segments(const ibv_qp& queue_pair, const auto& request,
                                          std::size_t granted) {
  const std::span<const ibv_sge> segments(request.sg_list,
                                          static_cast<std::size_t>(request.num_sge));
  require(segments.size() <= granted, "a request has more segments than were granted");
  for (const ibv_sge& segment : segments) {
    require(segment.length != 0 || is_iwarp(*queue_pair.context),
            "a segment is empty, which some adapters take to mean 2 GiB");
  }
  return segments;
}

void check_sink(const ibv_qp& queue_pair, std::span<const ibv_sge> segments) {
  require(std::cmp_less_equal(segments.size(), provider_of(*queue_pair.context).max_read_segments),
          "a READ has more segments than the device takes");
  if (!is_iwarp(*queue_pair.context)) return;
  for (const ibv_sge& segment : segments) {
    const std::optional<unsigned> access = access_of(queue_pair, segment);
    require(segment.length == 0 || !access || (*access & IBV_ACCESS_REMOTE_WRITE) != 0,
            "on iWARP the sink of a READ needs IBV_ACCESS_REMOTE_WRITE");
  }
}

}  // namespace

void add_region(const ibv_mr& region, unsigned access) {
  const std::lock_guard lock(mutex);
  access_by_key[{region.pd, region.lkey}] = access;
}

void remove_region(const ibv_mr& region) {
  const std::lock_guard lock(mutex);
  access_by_key.erase({region.pd, region.lkey});
}

void check_request(const ibv_qp& queue_pair, const Grant& grant, const ibv_send_wr& request) {
  const auto segments = checked_segments(queue_pair, request, grant.capacities.max_send_sge);
  const bool reads = request.opcode == IBV_WR_RDMA_READ;
  const bool fetches = reads || request.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
                       request.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD;
  if ((request.send_flags & IBV_SEND_INLINE) != 0) {
    std::size_t size = 0;
    for (const ibv_sge& segment : segments) size += segment.length;
    require(!fetches, "a READ or an atomic is marked as inline");
    require(size <= grant.capacities.max_inline_data, "more bytes are inline than were granted");
    if (!segments.empty() && segments[0].lkey == 0) {
      note([](Record& record) { ++record.inline_requests_without_lkey; });
    }
  }
  if ((request.send_flags & IBV_SEND_SIGNALED) == 0) {
    note([](Record& record) { ++record.unsignalled_requests; });
  }
  if (reads) check_sink(queue_pair, segments);
  require(!fetches || grant.read_depth != 0, "a READ or an atomic with a read depth of 0");
}

void check_request(const ibv_qp& queue_pair, const Grant& grant, const ibv_recv_wr& request) {
  const auto segments = checked_segments(queue_pair, request, grant.capacities.max_recv_sge);
  // The rest is this library's own rule, and a personality serves any program.
  if (personality_of(*queue_pair.context)) return;
  for (const ibv_sge& segment : segments) {
    require((access_of(queue_pair, segment).value_or(0) & remote_access) == 0,
            "a receive buffer is open to remote access");
  }
}

}  // namespace seam
