#include "rdma_client/workload.hpp"

#include <algorithm>
#include <cstring>

#include "common/diagnostics.hpp"
#include "rdma_client/verification.hpp"

namespace programs {

Workload::Workload(Link& link, Meter& meter, std::uint64_t count)
    : link_(link),
      request_(link.request),
      meter_(meter),
      count_(count),
      lanes_(std::min<std::uint64_t>(request_.depth, count)) {
  const std::uint64_t slots = std::min<std::uint64_t>(request_.slots(), lanes_.size());
  memory_ = asio_rdma::MemoryRegion::allocate(link.connection.domain(),
                                              std::max<std::uint64_t>(slots * request_.size, 1));
  for (std::size_t index = 0; index < lanes_.size(); ++index) {
    const std::uint64_t offset = index % slots * request_.size;
    lanes_[index].bytes = asio::buffer(memory_.buffer() + offset, request_.size);
    lanes_[index].remote = request_.operation == Operation::write
                               ? link.grant.memory.slice(offset, request_.size)
                               : link.grant.memory;
  }
}

void Workload::start(std::function<void()> on_end) {
  on_end_ = std::move(on_end);
  busy_lanes_ = lanes_.size();
  for (Lane& lane : lanes_) {
    lane.begun = Clock::now();
    begin(lane);
  }
}

void Workload::begin(Lane& lane) {
  lane.iteration = next_iteration_++;
  switch (request_.operation) {
    case Operation::send:
      return send(lane);
    case Operation::write:
      return write(lane);
    case Operation::read:
      return read(lane);
    default:
      return atomic(lane);
  }
}

void Workload::check_and_finish(Lane& lane, const Pattern& expected) {
  glimpses_.after.take(bytes_of(lane.bytes));
  Verification(request_, lane.iteration).check_bytes(expected, bytes_of(lane.bytes));
  finish(lane);
}

void Workload::finish(Lane& lane) {
  meter_.count_operation(request_.operation == Operation::read);
  if (next_iteration_ < count_ && meter_.has_time_left()) {
    begin(lane);
  } else if (--busy_lanes_ == 0) {
    on_end_();
  }
}

// Echoes come in the order of the sends, and receives complete in the order begun, so each lane
// gets its own.
void Workload::send(Lane& lane) {
  if (request_.verify) fill(lane);
  glimpses_.before.take(bytes_of(lane.bytes));
  lane.awaited = 2;
  link_.connection.async_send(lane.bytes, [this, &lane](error_code error, std::size_t) {
    if (error) fail(error);
    join_echo(lane);
  });
  link_.connection.async_receive_message([this, &lane](error_code error, asio_rdma::Message echo) {
    if (error) fail(error);
    lane.echo = std::move(echo);
    join_echo(lane);
  });
}

void Workload::join_echo(Lane& lane) {
  if (--lane.awaited != 0) return;
  stop_clock(lane);
  glimpses_.after.take(bytes_of(lane.echo.data()));
  Verification(request_, lane.iteration).check_echo(pattern_of(lane), bytes_of(lane.echo.data()));
  lane.echo = {};  // The next echo needs the buffer.
  finish(lane);
}

void Workload::write(Lane& lane) {
  if (request_.verify) fill(lane);
  glimpses_.before.take(bytes_of(lane.bytes));
  link_.connection.async_write(
      lane.bytes, lane.remote, [this, &lane](error_code error, std::size_t) {
        if (error) fail(error);
        stop_clock(lane);
        request_.verify ? read_back(lane) : check_and_finish(lane, pattern_of(lane));
      });
}

// The lane has its part of the server's memory to itself, so no later write can hide this one.
void Workload::read_back(Lane& lane) {
  wipe(lane);
  link_.connection.async_read(lane.bytes, lane.remote,
                              [this, &lane](error_code error, std::size_t) {
                                if (error) fail(error);
                                check_and_finish(lane, pattern_of(lane));
                              });
}

void Workload::read(Lane& lane) {
  // The server's bytes never change, so iterations differ by where they start: at some cache line.
  std::uint64_t offset = 0;
  if (request_.verify) {
    offset = lane.iteration * 64 % Request::read_slack;
    lane.remote = link_.grant.memory.slice(offset, request_.size);
    wipe(lane);
  }
  glimpses_.before.take(bytes_of(lane.bytes));
  link_.connection.async_read(lane.bytes, lane.remote,
                              [this, &lane, offset](error_code error, std::size_t) {
                                if (error) fail(error);
                                stop_clock(lane);
                                check_and_finish(lane, Pattern(request_.seed).skip(offset));
                              });
}

// The server's word starts at zero and each operation adds a step, so each result proves the one
// before it.
void Workload::atomic(Lane& lane) {
  const std::uint64_t expected = lane.iteration * Pattern::step;
  const auto on_result = [this, &lane, expected](error_code error, std::uint64_t found) {
    if (error) fail(error);
    stop_clock(lane);
    if (request_.verify && found != expected) {
      Verification(request_, lane.iteration)
          .fail("the word was " + std::to_string(found) + ", not " + std::to_string(expected));
    }
    finish(lane);
  };
  if (request_.operation == Operation::fetch_add) {
    link_.connection.async_fetch_add(lane.remote, Pattern::step, on_result);
  } else {
    link_.connection.async_compare_swap(lane.remote, expected, expected + Pattern::step, on_result);
  }
}

// These two restart the lane's clock: preparing the bytes is no part of the round trip.
void Workload::fill(Lane& lane) {
  pattern_of(lane).fill(bytes_of(lane.bytes));
  lane.begun = Clock::now();
}

void Workload::wipe(Lane& lane) {
  std::memset(lane.bytes.data(), 0, lane.bytes.size());
  lane.begun = Clock::now();
}

Pattern Workload::pattern_of(const Lane& lane) const {
  return Pattern(request_.seed).for_iteration(lane.iteration);
}

void Workload::fail(error_code error) const {
  throw std::runtime_error(to_string(request_.operation) +
                           " failed: " + explain(error, link_.connection));
}

}  // namespace programs
