
#include "support/streams.hpp"
#include "tokens/every_operation.hpp"

// Older ones have no cancel_after. `scripts/test boost` runs this.
#if ASIO_RDMA_ASIO_MACRO(VERSION) >= 103100

#include ASIO_RDMA_ASIO(cancel_after.hpp)

namespace asio_rdma::test {

TEST_CASE("every operation works with cancel_after") {
  for_every_operation([](Bed& bed, auto start) {
    std::optional<error_code> outcome;
    start(asio::cancel_after(1min, [&](error_code error, auto&&...) { outcome = error; }));
    bed.run_until([&] { return outcome.has_value(); });
    return *outcome;
  });
}

TEST_CASE("cancel_after ends a wait, and leaves its object usable" * only_rdma) {
  Pair pair;
  const Outcome<Message> received;
  pair.server.async_receive_message(asio::cancel_after(10ms))(received);
  CHECK(pair.await(received).error() == asio::error::operation_aborted);
  pair.check_usable();
}

TEST_CASE("cancel_after ends a read, and leaves its stream usable") {
  Streams streams;
  Bytes byte(1);
  const Sized read;
  streams.server.async_read_some(asio::buffer(byte), asio::cancel_after(10ms, read));
  CHECK(streams.await(read).error() == asio::error::operation_aborted);
  streams.check_usable();
}

}  // namespace asio_rdma::test

#else

TEST_CASE("every operation works with cancel_after") {
  asio_rdma::test::note_skip("Boost lacks cancel_after before 1.86");
}

#endif
