// The order of a handshake's steps, also when events come out of turn.

#include <rdma/rdma_cma.h>

#include "seam/tests/seam.hpp"

namespace asio_rdma::test {

TEST_CASE("a client resolves, posts its receives and connects, in that order") {
  Bed bed;
  Acceptor acceptor(bed.io, {rdma_address(), 0});
  acceptor.async_accept([](error_code, Connection) {});
  const Seam seam({.keeps_sequence = true});
  CHECK(bed.connect(acceptor.local_endpoint()).error() == success);

  const std::vector<std::string> calls = seam.record().sequence;
  auto next = calls.begin();
  for (const std::string name : {"rdma_resolve_addr", "rdma_resolve_route", "rdma_create_qp",
                                 "ibv_post_recv", "rdma_connect", "ibv_post_recv", "rdma_accept"}) {
    next = std::find(next, calls.end(), name);
    REQUIRE_MESSAGE(next != calls.end(), name);
  }
}

TEST_CASE("a client tries another source port while one is taken, and gives up after 16") {
  for (const bool lasting : {false, true}) {
    const Seam seam({.fault = {.call = "rdma_connect", .error = EADDRINUSE, .lasting = lasting}});
    Bed bed;
    Acceptor acceptor(bed.io, {rdma_address(), 0});
    acceptor.async_accept([](error_code, Connection) {});
    CHECK(static_cast<bool>(bed.connect(acceptor.local_endpoint()).error()) == lasting);
    CHECK(seam.calls("rdma_connect") == (lasting ? 16 : 2));
    CHECK(seam.calls("rdma_resolve_addr") == (lasting ? 16 : 2));
  }
}

TEST_CASE("a disconnect that overtakes ESTABLISHED still gives the program its connection") {
  const Seam seam({.answer = {RDMA_CM_EVENT_DISCONNECTED, 0, 1}});
  Bed bed;
  const Acceptor acceptor(bed.io, {rdma_address(), 0});
  CHECK(bed.connect(acceptor.local_endpoint()).error() == success);
}

TEST_CASE("an event out of turn repeats no step of a handshake") {
  for (const int event : {RDMA_CM_EVENT_ADDR_RESOLVED, RDMA_CM_EVENT_ROUTE_RESOLVED}) {
    const Seam seam({.answer = {event, 0, 1}});
    Bed bed;
    const Acceptor acceptor(bed.io, {rdma_address(), 0});
    CHECK(bed.connect(acceptor.local_endpoint(), {.connect_timeout = 2s}).error() ==
          asio::error::timed_out);
    CHECK(seam.calls("rdma_resolve_route") == 1);
    CHECK(seam.calls("rdma_create_qp") == 1);
    CHECK(seam.calls("rdma_connect") == 1);
  }
}

}  // namespace asio_rdma::test
