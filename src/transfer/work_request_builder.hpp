#pragma once

#include <infiniband/verbs.h>

#include <array>
#include <asio_rdma/connection_limits.hpp>
#include <asio_rdma/detail/operation.hpp>
#include <asio_rdma/statistics.hpp>
#include <boost/endian/conversion.hpp>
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

constexpr unsigned access_for(OperationKind kind) noexcept {
  return kind == OperationKind::read ? IBV_ACCESS_LOCAL_WRITE : 0;
}

constexpr ibv_wr_opcode opcode_of(OperationKind kind, bool immediate) noexcept {
  if (kind == OperationKind::write)
    return immediate ? IBV_WR_RDMA_WRITE_WITH_IMM : IBV_WR_RDMA_WRITE;
  if (kind == OperationKind::read) return IBV_WR_RDMA_READ;
  return immediate ? IBV_WR_SEND_WITH_IMM : IBV_WR_SEND;
}

inline ibv_sge to_entry(const void* data, std::size_t size, std::uint32_t lkey) noexcept {
  return {reinterpret_cast<std::uintptr_t>(data), static_cast<std::uint32_t>(size), lkey};
}

/// What is remembered of a work request while the adapter has it.
struct WorkRequest {
  Transfer* operation = nullptr;
  BounceBuffer bounce;
  /// Where in the operation's buffers it begins.
  SegmentCursor start;
  std::uint32_t size = 0;
};

/// Turns operations into work requests: finds their regions, copies what has none, and splits what
/// is too much for one.
class WorkRequestBuilder {
 public:
  static constexpr std::size_t max_segments = 16;

  WorkRequestBuilder(std::shared_ptr<Domain> domain, const ConnectionLimits& limits,
                     bool require_registered, Statistics& statistics, Tracer& tracer);

  [[nodiscard]] const verbs::Behaviour& behaviour() const noexcept { return behaviour_; }
  [[nodiscard]] std::size_t pinned_bytes() const noexcept {
    return bounce_buffers_.pinned_bytes() + read_sinks_.pinned_bytes();
  }
  [[nodiscard]] const ConnectionLimits& limits() const noexcept { return limits_; }

  /// The short way through `check` and `build`, for a send, write or read of one buffer, as most
  /// are. It sets only what varies in `work`. False if the operation needs more than that.
  template <OperationKind kind>
  bool build_simple(const Transfer& operation, ibv_send_wr& work) {
    constexpr bool is_send = kind == OperationKind::send;
    constexpr bool is_read = kind == OperationKind::read;
    const std::size_t size = operation.size;
    if (operation.segments.size() != 1 || operation.options.fence ||
        size > largest_simple_[static_cast<std::size_t>(kind)]) {
      return false;
    }
    const RemoteBuffer& remote = operation.remote;
    if (!is_send && (size > remote.size || remote.address + size < size)) return false;
    void* const data = operation.segments.front().data();
    if (AdoptedMemory::overlaps({data, size})) return false;

    work.opcode = opcode_of(kind, false);
    if (!is_read && operation.options.immediate) {
      if (!device_.immediate_data) return false;
      work.opcode = opcode_of(kind, true);
      work.imm_data = boost::endian::native_to_big(*operation.options.immediate);
    }
    const bool is_inline = !is_read && size <= limits_.max_inline_size;
    std::uint32_t lkey = 0;
    if (const RegisteredRange* region = find({data, size}, access_for(kind))) {
      lkey = region->local_key;
    } else if (is_inline) {
      statistics_.bytes_copied += size;
    } else {
      return false;
    }
    *work.sg_list = to_entry(data, size, lkey);
    work.num_sge = 1;
    work.send_flags = is_inline ? IBV_SEND_INLINE : 0;
    if (!is_send) work.wr.rdma = {remote.address, remote.key};
    return true;
  }

  /// Throws a `Failure` for an operation that must not reach the adapter.
  void check(const Transfer& operation);

  /// Describes the operation's next request, and counts its bytes as posted. False if that must
  /// wait for an earlier one to complete. Throws a `Failure` if it cannot be done at all.
  bool build(Transfer& operation, WorkRequest& request, ibv_send_wr& work);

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
  /// The large read that is being posted cannot have its target pinned.
  bool copies_this_read_ = false;
  /// By kind.
  std::array<std::uint32_t, 8> largest_simple_{};
};

}  // namespace asio_rdma::detail
