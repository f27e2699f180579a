// Brief delays, which must not cost a socket with default options its RDMA.

#include <deque>
#include <thread>

#include "faults/support/child.hpp"
#include "seam/tests/seam.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {
namespace {

constexpr StreamOptions patient{
    .fallback = {.policy = TransportPolicy::prefer_rdma, .iwarp_port = 7395}};

bool gets_rdma(Bed& bed, const Endpoint& server) {
  Stream client(bed.io, patient);
  const Outcome<> connected;
  client.async_connect(server, connected);
  bed.value_of(connected);
  return client.uses_rdma();
}

}  // namespace

TEST_CASE("this end's own slow steps are no part of the head start") {
  Bed bed;
  const StreamAcceptor acceptor(bed.io, {rdma_address(), 0}, patient);
  // Longer than the head start, in a call that runs beside the context as opening a device does.
  const Seam seam({.interruption = {"ibv_alloc_pd", [] { std::this_thread::sleep_for(2500ms); }}});
  CHECK(gets_rdma(bed, acceptor.local_endpoint()));
}

TEST_CASE("a server that pauses for 1.5 s at the first connect is reached by RDMA") {
  if (!in_new_process_with("TEST_ALONE")) return;
  Bed bed;
  asio::io_context serving;
  const StreamAcceptor acceptor(serving, {rdma_address(), 0}, patient);
  asio::steady_timer pause(bed.io, 1500ms);
  std::jthread server;
  const auto work = asio::make_work_guard(serving);
  pause.async_wait([&](error_code) { server = std::jthread([&] { serving.run(); }); });
  CHECK(gets_rdma(bed, acceptor.local_endpoint()));
  serving.stop();
}

TEST_CASE("250 clients that connect at once get RDMA, and so does the next") {
  if (!in_new_process_with("TEST_ALONE")) return;
  Bed bed;
  // An emulated processor beside others may need more than the usual 10 s for them all.
  StreamOptions options = patient;
  options.connect_timeout = 60s;
  const StreamAcceptor acceptor(bed.io, {rdma_address(), 0}, options);
  std::deque<Stream> clients;
  const std::array<Outcome<>, 250> connects;
  for (const Outcome<>& connected : connects) {
    clients.emplace_back(bed.io, options).async_connect(acceptor.local_endpoint(), connected);
  }
  for (const Outcome<>& connected : connects) bed.value_of(connected);
  CHECK(std::ranges::count(clients, true, &Stream::uses_rdma) == connects.size());
  CHECK(gets_rdma(bed, acceptor.local_endpoint()));
}

}  // namespace asio_rdma::test
