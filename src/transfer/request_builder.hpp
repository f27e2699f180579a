#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <asio_rdma/statistics.hpp>
#include <memory>

#include "memory/domain.hpp"
#include "transfer/staging.hpp"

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

/// What is remembered of a request while the adapter has it.
struct Request {
  /// Null for a probe.
  Transfer* operation = nullptr;
  Loan loan;
  /// Where in the operation's buffers it begins.
  Cursor start;
  std::uint32_t size = 0;
  bool done = false;
};

/// Turns operations into work requests: finds their regions, copies what has none, and splits what
/// is too much for one.
class RequestBuilder {
 public:
  static constexpr std::size_t max_segments = 16;
  using SegmentList = std::array<ibv_sge, max_segments>;

  RequestBuilder(std::shared_ptr<Domain> domain, const ConnectionLimits& limits,
                 bool require_registered, Statistics& statistics);

  /// Call it once the limits are final. Until then nothing is plain.
  void allow_plain_operations() noexcept;

  [[nodiscard]] bool is_iwarp() const noexcept { return iwarp_; }

  /// Whether it is a send, write or read of one buffer that needs no `check`, and one request
  /// unless it must be copied. Most are.
  [[nodiscard]] bool is_plain(const Transfer& operation) const noexcept {
    const auto kind = static_cast<std::size_t>(operation.kind);
    const std::uint64_t room = std::min(operation.remote.size, ~operation.remote.address);
    // An empty one has no buffer, and its size wraps here.
    return operation.size - 1 < largest_plain_[kind] && operation.segments.size() == 1 &&
           (operation.size <= room || operation.kind == OperationKind::send) &&
           !operation.options.fence && (!operation.options.immediate || device_.immediate_data);
  }

  /// The short way through `build`, for a plain operation. It sets only the fields of `work` that
  /// the adapter reads. False if the bytes need a copy.
  bool build_plain(Transfer& operation, ibv_send_wr& work, ibv_sge& entry);

  /// Throws a `Failure` for an operation that must not reach the adapter.
  void check(const Transfer& operation);

  /// Describes the operation's next request, and counts its bytes as posted. False if that must
  /// wait for an earlier one to complete. Throws a `Failure` if it cannot be done at all.
  bool build(Transfer& operation, Request& request, ibv_send_wr& work, SegmentList& list);

  /// For a request that succeeded: hands over what it fetched, and takes its loan back.
  void finish(Request& request) noexcept {
    if (request.loan.data != nullptr) settle_loan(request);
  }

 private:
  /// The bytes of one request, as runs that are either in one region or in none.
  struct Plan;

  const RegisteredRange* find(asio::const_buffer bytes, unsigned access) {
    return finder_.find(*domain_, bytes.data(), bytes.size(), access);
  }

  void check_registered(const Transfer& operation);
  bool describe_bytes(Transfer& operation, Request& request, ibv_send_wr& work);
  void plan(const Transfer& operation, Plan& plan);
  bool stage(const Transfer& operation, const Plan& plan, Request& request, ibv_send_wr& work);
  bool expose(Transfer& operation, Request& request, ibv_send_wr& work);
  void settle_loan(Request& request) noexcept;

  std::shared_ptr<Domain> domain_;
  const ConnectionLimits& limits_;
  const DeviceLimits& device_;
  Statistics& statistics_;
  RegionFinder finder_;
  Staging staging_;
  bool iwarp_;
  bool require_registered_;
  /// By kind.
  std::array<std::uint32_t, 8> largest_plain_{};
};

}  // namespace asio_rdma::detail
