#include "transfer/work_request_builder.hpp"

#include <algorithm>
#include <boost/endian/conversion.hpp>

#include "memory/pinning.hpp"
#include "verbs/failure.hpp"

namespace asio_rdma::detail {
namespace {

using verbs::Failure;

// Even where a device takes more: each completion shows `send_timeout` that there is progress.
// At 10 kB/s a piece takes 26 of its 30 s.
constexpr std::size_t largest_piece = std::size_t{256} << 10;

[[noreturn]] void fail_unsupported(const std::string& what) {
  throw Failure(asio::error::operation_not_supported, what);
}

void describe_target(const Transfer& operation, bool is_last, ibv_send_wr& work) noexcept {
  if (is_atomic(operation.kind)) {
    work.opcode = operation.kind == OperationKind::fetch_add ? IBV_WR_ATOMIC_FETCH_AND_ADD
                                                             : IBV_WR_ATOMIC_CMP_AND_SWP;
    const auto& atomic = static_cast<const AtomicTransfer&>(operation);
    work.wr.atomic = {atomic.remote.address, atomic.operand, atomic.swap, atomic.remote.key};
    return;
  }
  const bool immediate = is_last && operation.options.immediate;
  if (immediate) work.imm_data = boost::endian::native_to_big(*operation.options.immediate);
  work.opcode = opcode_of(operation.kind, immediate);
  if (operation.is_datagram) {
    const auto& datagram = static_cast<const DatagramTransfer&>(operation);
    work.wr.ud = {datagram.address_handle.get(), datagram.queue_pair_number, datagram.queue_key};
  } else if (operation.kind != OperationKind::send) {
    work.wr.rdma = {operation.remote.address + operation.bytes_posted, operation.remote.key};
  }
}

}  // namespace

struct WorkRequestBuilder::Plan {
  struct Run {
    SegmentCursor start;
    std::size_t size;
    std::uint32_t lkey;
    bool bounced;
  };

  std::array<Run, max_segments> runs;
  std::size_t count = 0;
  std::size_t size = 0;
  std::size_t bounced_size = 0;
  SegmentCursor end;
};

WorkRequestBuilder::WorkRequestBuilder(std::shared_ptr<Domain> domain,
                                       const ConnectionLimits& limits, bool require_registered,
                                       Statistics& statistics, Tracer& tracer)
    : domain_(std::move(domain)),
      limits_(limits),
      device_(domain_->description().limits()),
      statistics_(statistics),
      bounce_buffers_(domain_, IBV_ACCESS_LOCAL_WRITE, tracer),
      read_sinks_(domain_, IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE, tracer),
      behaviour_(domain_->device()->behaviour()),
      require_registered_(require_registered) {
  if (!require_registered_) allow_simple_operations();
}

void WorkRequestBuilder::allow_simple_operations() noexcept {
  const auto allow = [this](OperationKind kind) {
    largest_simple_[static_cast<std::size_t>(kind)] =
        static_cast<std::uint32_t>(std::min(limits_.max_message_size, largest_piece));
  };
  allow(OperationKind::send);
  allow(OperationKind::write);
  if (limits_.read_depth != 0 && !behaviour_.read_sink_needs_remote_write)
    allow(OperationKind::read);
}

void WorkRequestBuilder::check(const Transfer& operation) {
  const bool takes_immediate =
      operation.kind == OperationKind::write ? device_.immediate_writes : device_.immediate_data;
  if (operation.options.immediate && !takes_immediate) {
    fail_unsupported(device_.immediate_writes
                         ? "on this iWARP device only a write has immediate data"
                         : "iWARP has no immediate data; put the value into a message");
  }
  if (fetches(operation.kind) && limits_.read_depth == 0) {
    fail_unsupported("reads and atomics need a read_depth of at least 1 at both ends");
  }
  if (is_atomic(operation.kind) && !device_.atomics) {
    fail_unsupported(domain_->description().name() + " has no atomics");
  }
  if (operation.kind == OperationKind::send) {
    if (operation.size > limits_.max_message_size) {
      throw Failure(asio::error::message_size,
                    "a send of " + std::to_string(operation.size) + " bytes exceeds " +
                        (operation.is_datagram ? "the MTU" : "the device's largest message") +
                        " of " + std::to_string(limits_.max_message_size));
    }
  } else if (operation.size > operation.remote.size ||
             operation.size > UINT64_MAX - operation.remote.address) {
    throw Failure(error::out_of_bounds, std::to_string(operation.size) +
                                            " bytes for a RemoteBuffer of " +
                                            std::to_string(operation.remote.size));
  }
  if (is_atomic(operation.kind) && operation.remote.address % sizeof(std::uint64_t) != 0) {
    throw Failure(error::misaligned_atomic, "address " + std::to_string(operation.remote.address));
  }
  if (AdoptedMemory::exists()) check_adopted(operation);
  if (require_registered_) check_registered(operation);
}

// Rules out both reasons for which `plan` chooses a bounce buffer.
void WorkRequestBuilder::check_adopted(const Transfer& operation) {
  const Segments segments = operation.segments;
  for (const asio::mutable_buffer& segment : segments) {
    if (AdoptedMemory::overlaps(segment) && find(segment, access_for(operation.kind)) == nullptr) {
      throw Failure(error::adopted_memory,
                    "a buffer of " + std::to_string(segment.size()) +
                        " bytes does not lie within one region of the connection's domain");
    }
  }
  if (takes_a_receive(operation) && segments.size() > limits_.max_segments &&
      AdoptedMemory::overlaps(segments.subspan(limits_.max_segments - 1))) {
    throw Failure(error::adopted_memory, "a message of " + std::to_string(segments.size()) +
                                             " buffers exceeds max_segments, " +
                                             std::to_string(limits_.max_segments));
  }
}

void WorkRequestBuilder::check_registered(const Transfer& operation) {
  for (const asio::mutable_buffer& segment : operation.segments) {
    if (find(segment, access_for(operation.kind)) == nullptr) {
      throw Failure(error::not_registered, "a buffer of " + std::to_string(segment.size()) +
                                               " bytes lies in no region that allows this use");
    }
    if (needs_remote_write(operation) && find(segment, IBV_ACCESS_REMOTE_WRITE) == nullptr) {
      throw Failure(error::not_registered,
                    "on iWARP the region that a read fills needs Access::remote_write");
    }
  }
  if (takes_a_receive(operation) && operation.segments.size() > limits_.max_segments) {
    throw Failure(error::not_registered,
                  "a message of " + std::to_string(operation.segments.size()) +
                      " buffers exceeds max_segments, " + std::to_string(limits_.max_segments));
  }
}

bool WorkRequestBuilder::build(Transfer& operation, WorkRequest& request, ibv_send_wr& work) {
  request.start = operation.cursor;
  work.num_sge = 0;
  work.send_flags = 0;
  if (is_atomic(operation.kind)) {
    std::optional<BounceBuffer> bounce = bounce_buffers_.borrow(operation.size);
    if (!bounce) return false;
    request.bounce = std::move(*bounce);
    request.size = sizeof(std::uint64_t);
    *work.sg_list = to_entry(request.bounce.data, request.size, request.bounce.lkey);
    work.num_sge = 1;
  } else if (operation.size == 0) {
    request.size = 0;
    // An empty scatter/gather entry means 2 GiB to some adapters.
    *work.sg_list = {0, 0, behaviour_.key_of_nothing};
    work.num_sge =
        behaviour_.empty_read_needs_entry && operation.kind == OperationKind::read ? 1 : 0;
  } else if (!describe_bytes(operation, request, work)) {
    return false;
  }
  describe_target(operation, operation.bytes_posted + request.size == operation.size, work);
  if (operation.size == 0 && !operation.is_datagram && operation.remote.key == 0) {
    work.wr.rdma.rkey = behaviour_.key_of_nothing;
  }
  operation.bytes_posted += request.size;
  return true;
}

bool WorkRequestBuilder::describe_bytes(Transfer& operation, WorkRequest& request,
                                        ibv_send_wr& work) {
  const bool reading = operation.kind == OperationKind::read;
  const Segments segments = operation.segments;

  if (!reading && operation.size <= limits_.max_inline_size && operation.bytes_posted == 0 &&
      segments.size() <= limits_.max_segments && !AdoptedMemory::overlaps(segments)) {
    for (const asio::mutable_buffer& segment : segments) {
      const RegisteredRange* region = find(segment, 0);
      if (region == nullptr) statistics_.bytes_copied += segment.size();
      work.sg_list[work.num_sge++] =
          to_entry(segment.data(), segment.size(), region != nullptr ? region->local_key : 0);
    }
    work.send_flags |= IBV_SEND_INLINE;
    request.size = static_cast<std::uint32_t>(operation.size);
    return true;
  }

  Plan planned;
  plan(operation, planned);
  // Up to that size, a copy is quicker than a registration.
  if (needs_remote_write(operation) && operation.size > BounceBuffers::ring_piece) {
    if (operation.bytes_posted == 0) copies_this_read_ = !may_pin_target();
    if (planned.bounced_size != 0 && !copies_this_read_) {
      bool is_exposed = false;
      if (!verbs::failure_of([&] { is_exposed = expose(operation, request, work); })) {
        return is_exposed;
      }
      // The kernel pins no writable mapping of a file, and nothing beyond the locked-memory limit.
      copies_this_read_ = true;
    }
  }
  if (!fill_list(operation, planned, request, work)) return false;
  if (behaviour_.lone_entry_is_read_by_address && work.num_sge == 1 && !reading) {
    if (AdoptedMemory::overlaps(operation.cursor.segment())) {
      if (limits_.max_segments > 1) work.sg_list[work.num_sge++] = {};
    } else if (planned.size <= behaviour_.longest_garbled_payload &&
               planned.size <= limits_.max_inline_size) {
      work.send_flags |= IBV_SEND_INLINE;
    }
  }
  request.size = static_cast<std::uint32_t>(planned.size);
  operation.cursor = planned.end;
  return true;
}

// A SEND must be one work request, and so must a WRITE with immediate data, for the peer to learn
// its whole size. Any other work request ends where a region does, and the next one continues.
void WorkRequestBuilder::plan(const Transfer& operation, Plan& plan) {
  const Segments segments = operation.segments;
  const bool reading = operation.kind == OperationKind::read;
  const bool whole = takes_a_receive(operation) && operation.size <= limits_.max_message_size;
  const std::size_t most_runs =
      reading ? std::min(limits_.max_segments, device_.max_read_segments) : limits_.max_segments;
  const unsigned access =
      access_for(operation.kind) | (needs_remote_write(operation) ? IBV_ACCESS_REMOTE_WRITE : 0);
  std::size_t most = whole ? operation.size : std::min(limits_.max_message_size, largest_piece);
  if (reading) most = limit_read(operation, most);

  plan.end = operation.cursor;
  while (!plan.end.rest_of(segments).empty() && plan.size < most) {
    const RegisteredRange* region = find(plan.end.run(most - plan.size), access);
    // The last run of a message takes all that is left, which only a copy can.
    const bool out_of_runs = plan.count + 1 >= most_runs &&
                             (plan.count == most_runs || plan.end.rest_of(segments).size() > 1);
    const bool bounced = region == nullptr || (whole && out_of_runs);
    const bool after_bounced = plan.count != 0 && plan.runs[plan.count - 1].bounced;
    if (!whole && plan.count != 0 && bounced != after_bounced) break;
    if (!whole && bounced) most = std::min(most, BounceBuffers::ring_piece);

    const std::size_t size = plan.end.run(most - plan.size).size();
    if (bounced && after_bounced) {
      plan.runs[plan.count - 1].size += size;
    } else if (plan.count < most_runs) {
      plan.runs[plan.count++] = {plan.end, size, bounced ? 0 : region->local_key, bounced};
    } else {
      break;
    }
    plan.size += size;
    plan.bounced_size += bounced ? size : 0;
    plan.end.advance(size);
  }
}

// Where the driver may garble a short READ across a page boundary, a READ that begins just before
// one ends there.
std::size_t WorkRequestBuilder::limit_read(const Transfer& operation,
                                           std::size_t most) const noexcept {
  constexpr std::size_t smallest_page = 4096;
  most = std::min(most, largest_piece);
  const std::size_t to_boundary =
      smallest_page - (operation.remote.address + operation.bytes_posted) % smallest_page;
  return to_boundary < behaviour_.longest_garbled_payload ? std::min(most, to_boundary) : most;
}

bool WorkRequestBuilder::fill_list(const Transfer& operation, const Plan& plan,
                                   WorkRequest& request, ibv_send_wr& work) {
  if (plan.bounced_size != 0) {
    std::optional<BounceBuffer> bounce = bounce_buffers_for(operation).borrow(plan.bounced_size);
    if (!bounce) return false;
    request.bounce = std::move(*bounce);
    statistics_.bytes_copied += plan.bounced_size;
  }
  std::byte* free = request.bounce.data;
  for (const Plan::Run& run : std::span(plan.runs.data(), plan.count)) {
    ibv_sge& entry = work.sg_list[work.num_sge++];
    if (run.bounced) {
      if (operation.kind != OperationKind::read) SegmentCursor(run.start).copy_out(free, run.size);
      entry = to_entry(free, run.size, request.bounce.lkey);
      free += run.size;
    } else {
      entry = to_entry(run.start.run(run.size).data(), run.size, run.lkey);
    }
  }
  return true;
}

bool WorkRequestBuilder::expose(Transfer& operation, WorkRequest& request, ibv_send_wr& work) {
  const auto target = operation.cursor.run(limit_read(operation, BounceBuffers::temporary_piece));
  std::optional<BounceBuffer> bounce = read_sinks_.expose(target);
  if (!bounce) return false;
  request.bounce = std::move(*bounce);
  request.size = static_cast<std::uint32_t>(target.size());
  work.sg_list[work.num_sge++] = to_entry(target.data(), target.size(), request.bounce.lkey);
  operation.cursor.advance(target.size());
  return true;
}

[[gnu::noinline]] void WorkRequestBuilder::release_bounce_buffer(WorkRequest& request) noexcept {
  Transfer& operation = *request.operation;
  if (is_atomic(operation.kind)) {
    std::memcpy(&operation.result, request.bounce.data, sizeof operation.result);
  } else if (operation.kind == OperationKind::read && !request.bounce.temporary) {
    request.start.copy_in({request.bounce.data, request.size});
  }
  bounce_buffers_for(operation).give_back(request.bounce);
}

}  // namespace asio_rdma::detail
