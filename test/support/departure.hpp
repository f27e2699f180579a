#pragma once

#include <algorithm>
#include <filesystem>
#include <iostream>
#include <sstream>

#include "faults/support/child.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {

/// A writer that leaves as programs do, and a reader that begins only after the writer is gone.
struct Departure {
  enum Way { close_and_run, close_and_stop, end_of_context, return_from_main, exit, way_count };

  int way = close_and_run;
  std::size_t send_size = 8000;
  /// The writer stops earlier if it has to wait. A `MessageSocket`'s must fit its window.
  std::size_t sends = 0;
  bool leaves_bytes_unread = false;
};

/// More than a `Stream` takes for a reader that pauses, and most of a `MessageSocket`'s window.
template <class Socket>
std::size_t sends_to_fill() {
  if (!is_stream<Socket>) return 24;
  return on_tcp() ? 1000 : 100;
}

/// Runs both contexts, and gives false if the operation seems to be waiting for the peer's program.
inline bool completes_soon(const Sized& operation, Bed& own, Bed& peers) {
  const auto limit = std::chrono::steady_clock::now() + 100ms;
  for (own.run_for(0s); !operation.done(); own.run_for(0s)) {
    if (std::chrono::steady_clock::now() > limit) return false;
    peers.run_for(500us);
  }
  return true;
}

/// Gives the bytes that were accepted, which are the start of `pattern`. There is at least one.
template <class Socket>
std::size_t send_while_accepted(Bed& own, Bed& peers, Socket& socket, const Departure& plan) {
  const Bytes bytes = pattern(plan.send_size * plan.sends);
  std::size_t accepted = 0;
  while (accepted < bytes.size()) {
    const Sized sent =
        begin_send(socket, asio::buffer(asio::buffer(bytes) + accepted, plan.send_size));
    while (!completes_soon(sent, own, peers)) {
      if (accepted != 0) socket.cancel();
    }
    if (sent.error() == asio::error::operation_aborted) break;
    accepted += own.value_of(sent);
  }
  return accepted;
}

template <class Socket>
void check_late_reader(Bed& bed, Socket& reader, std::size_t accepted) {
  Bytes received;
  CHECK_MESSAGE(receive_rest(bed, reader, received) == asio::error::eof, reader.diagnostic());
  CHECK(received.size() == accepted);
  CHECK((received == pattern(accepted)));
}

/// A test that calls `check_departure` begins with this, and returns if it gives true: the process
/// is then the writer.
template <class Socket>
bool play_departing_process() {
  const char* const order = std::getenv("TEST_DEPARTURE");  // NOLINT(concurrency-mt-unsafe)
  if (order == nullptr) return false;
  Departure plan;
  std::uint16_t port = 0;
  std::istringstream(order) >> port >> plan.way >> plan.send_size >> plan.sends;
  // Never destroyed, like the locals of a function that calls exit().
  static Bed& bed = *new Bed;
  static Socket& socket = *new Socket(bed.io);
  const Outcome<> connected;
  socket.async_connect({rdma_address(), port}, connected);
  bed.value_of(connected);
  Bed idle;
  const std::size_t accepted = send_while_accepted(bed, idle, socket, plan);
  std::cout << "accepted " << accepted << '\n' << std::flush;
  if (plan.way == Departure::exit) std::exit(0);  // NOLINT(concurrency-mt-unsafe)
  return true;
}

template <class Socket>
void check_departing_process(const Departure& plan) {
  Bed bed;
  AcceptorOf<Socket> acceptor(bed.io, {rdma_address(), 0});
  const Outcome<Socket> accepted;
  acceptor.async_accept(accepted);
  std::ostringstream order;
  order << "TEST_DEPARTURE=" << acceptor.local_endpoint().port() << ' ' << plan.way << ' '
        << plan.send_size << ' ' << plan.sends;
  Child writer(command_for_this_test({"--unset=ASIO_RDMA_TEST_CASE", order.str()}));
  Socket reader = bed.value_of(accepted);
  if (plan.leaves_bytes_unread) begin_send(reader, asio::buffer("unread", 6));
  while (!writer.has_ended()) bed.run_for(5ms);
  const std::string output = writer.output();
  REQUIRE_MESSAGE(writer.wait() == 0, output);
  check_late_reader(bed, reader, std::stoul(output.substr(output.find("accepted ") + 9)));
}

template <class Socket>
void check_departure(const Departure& plan) {
  INFO("way ", plan.way, ", ", plan.sends, " sends of ", plan.send_size,
       ", unread: ", plan.leaves_bytes_unread);
  if (plan.way >= Departure::return_from_main) return check_departing_process<Socket>(plan);
  // Without a limit, a writer that waited for its reader would hang.
  TwoContexts<Socket> ends({.linger = 0s});
  if (plan.leaves_bytes_unread) ends.far.value_of(begin_send(ends.client, asio::buffer("unread")));
  const std::size_t accepted = send_while_accepted(*ends.near, ends.far, ends.server, plan);
  ends.acceptor.reset();
  if (plan.way == Departure::end_of_context) {
    asio::post(ends.near->io, [owned = std::move(ends.server)] {});
  } else {
    ends.server.close();
    plan.way == Departure::close_and_run ? ends.near->run_dry() : ends.near->io.stop();
  }
  ends.server = {};
  ends.near.reset();
  check_late_reader(ends.far, ends.client, accepted);
}

}  // namespace asio_rdma::test
