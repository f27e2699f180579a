#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <asio_rdma/statistics.hpp>
#include <memory>

#include "memory/adopted_memory.hpp"
#include "memory/domain.hpp"
#include "transfer/bounce_buffers.hpp"

namespace asio_rdma::detail {

constexpr bool is_atomic(OperationKind kind) noexcept {
  return kind == OperationKind::fetch_add || kind == OperationKind::compare_swap;
}

/// Whether the peer's adapter answers with data.
constexpr bool fetches(OperationKind kind) noexcept {
  return kind == OperationKind::read || is_atomic(kind);
}

constexpr unsigned bit_of(OperationKind kind) noexcept { return 1U << static_cast<unsigned>(kind); }

inline bool takes_a_receive(const Transfer& operation) noexcept {
  return operation.kind == OperationKind::send || operation.options.immediate.has_value();
}

/// What is remembered of a work request while the adapter has it.
struct WorkRequest {
  Transfer* operation = nullptr;
  BounceBuffer bounce;
  /// Where in the operation's buffers it begins.
  Cursor start;
  std::uint32_t size = 0;
};

/// Turns operations into work requests: finds their regions, copies what has none, and splits what
/// is too much for one.
class WorkRequestBuilder {
 public:
  static constexpr std::size_t max_segments = 16;
  using ScatterGatherList = std::array<ibv_sge, max_segments>;

  WorkRequestBuilder(std::shared_ptr<Domain> domain, const ConnectionLimits& limits,
                     bool require_registered, Statistics& statistics);

  [[nodiscard]] const verbs::Behaviour& behaviour() const noexcept { return behaviour_; }
  [[nodiscard]] const ConnectionLimits& limits() const noexcept { return limits_; }

  /// Whether it is a send, write or read of one buffer that needs no `check`, and one request
  /// unless it must be copied. Most are.
  [[nodiscard]] bool is_simple(const Transfer& operation) const noexcept {
    const auto kind = static_cast<std::size_t>(operation.kind);
    const std::uint64_t room = std::min(operation.remote.size, ~operation.remote.address);
    // An empty one has no buffer, and its size wraps here.
    return operation.size - 1 < largest_simple_[kind] && operation.segments.size() == 1 &&
           (operation.size <= room || operation.kind == OperationKind::send) &&
           !operation.is_datagram && !operation.options.fence &&
           (!operation.options.immediate || device_.immediate_data) &&
           !AdoptedMemory::overlaps(operation.segments.front());
  }

  /// The short way through `build`, for a simple operation. It sets only the fields of `work` that
  /// the adapter reads. False if the bytes need a copy.
  bool build_simple(Transfer& operation, ibv_send_wr& work, ibv_sge& entry);

  /// Throws a `Failure` for an operation that must not reach the adapter.
  void check(const Transfer& operation);

  /// Describes the operation's next request, and counts its bytes as posted. False if that must
  /// wait for an earlier one to complete. Throws a `Failure` if it cannot be done at all.
  bool build(Transfer& operation, WorkRequest& request, ibv_send_wr& work, ScatterGatherList& list);

  /// For a request that succeeded: hands over what it fetched, and takes its bounce buffer back.
  void finish(WorkRequest& request) noexcept {
    if (request.bounce.data != nullptr) release_bounce_buffer(request);
  }

 private:
  /// The bytes of one request, as runs that are either in one region or in none.
  struct Plan;

  const RegisteredRange* find(asio::const_buffer bytes, unsigned access) {
    return finder_.find(*domain_, bytes.data(), bytes.size(), access);
  }

  [[nodiscard]] bool needs_remote_write(const Transfer& operation) const noexcept {
    return operation.kind == OperationKind::read && behaviour_.read_sink_needs_remote_write;
  }
  BounceBuffers& bounce_buffers_for(const Transfer& operation) noexcept {
    return needs_remote_write(operation) ? read_sinks_ : bounce_buffers_;
  }

  void allow_simple_operations() noexcept;
  void check_registered(const Transfer& operation);
  void check_adopted(const Transfer& operation);
  bool describe_bytes(Transfer& operation, WorkRequest& request, ibv_send_wr& work);
  void plan(const Transfer& operation, Plan& plan);
  [[nodiscard]] std::size_t limit_read(const Transfer& operation, std::size_t most) const noexcept;
  bool fill_list(const Transfer& operation, const Plan& plan, WorkRequest& request,
                 ibv_send_wr& work);
  bool expose(Transfer& operation, WorkRequest& request, ibv_send_wr& work);
  void release_bounce_buffer(WorkRequest& request) noexcept;

  std::shared_ptr<Domain> domain_;
  ConnectionLimits limits_;
  const DeviceLimits& device_;
  Statistics& statistics_;
  RegionFinder finder_;
  BounceBuffers bounce_buffers_;
  /// For reads that the peer must be able to write into. Nothing that goes out ever lies there.
  BounceBuffers read_sinks_;
  const verbs::Behaviour& behaviour_;
  bool require_registered_;
  /// By kind.
  std::array<std::uint32_t, 8> largest_simple_{};
};

}  // namespace asio_rdma::detail
