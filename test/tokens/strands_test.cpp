// Executors that are not the plain one of an io_context.

#include "support/streams.hpp"

#include ASIO_RDMA_ASIO(io_context_strand.hpp)

namespace asio_rdma::test {
namespace {

/// A program's own executor, whose copies can be counted.
struct CountedExecutor {
  [[nodiscard]] asio::execution_context& query(asio::execution::context_t) const noexcept {
    return *io;
  }
  static constexpr auto query(asio::execution::blocking_t) noexcept {
    return asio::execution::blocking_t::never;
  }
  template <class Function>
  void execute(Function function) const {
    ++*uses;
    asio::post(*io, std::move(function));
  }
  friend bool operator==(const CountedExecutor&, const CountedExecutor&) noexcept = default;

  asio::io_context* io;
  std::shared_ptr<int> uses;
};

}  // namespace

TEST_CASE_FIXTURE(Streams, "every step of a composed operation runs in the strand of strand.wrap") {
#if ASIO_RDMA_ASIO_MACRO(VERSION) >= 102900
  note_skip("Boost lacks asio_handler_invoke since 1.84");
#else
  asio::io_context::strand strand(io);
  Bytes bytes(256);
  std::size_t steps_inside = 0;
  const auto byte_by_byte = [&](error_code error, std::size_t size) -> std::size_t {
    if (size != 0 && strand.running_in_this_thread()) ++steps_inside;
    return error ? 0 : 1;
  };
  REQUIRE(write_all(client, asio::buffer(pattern(256))) == success);
  const Sized filled;
  asio::async_read(server, asio::buffer(bytes), byte_by_byte, strand.wrap(filled));
  CHECK(value_of(filled) == 256);
  CHECK(steps_inside >= 255);  // Asio need not ask after the last byte.
#endif
}

TEST_CASE_FIXTURE(Streams, "a handler can be bound to a strand of the socket's own executor") {
  const auto strand = asio::make_strand(client.get_executor());
  std::optional<bool> was_inside;
  client.async_write_some(asio::buffer("x", 1),
                          asio::bind_executor(strand, [&](error_code, std::size_t) {
                            was_inside = strand.running_in_this_thread();
                          }));
  run_dry();
  CHECK(was_inside == true);
}

TEST_CASE_FIXTURE(Bed, "a context neither keeps nor uses the executor of its first object") {
  const auto uses = std::make_shared<int>();
  { const StreamAcceptor first(CountedExecutor{&io, uses}, {rdma_address(), 0}); }
  run_dry();
  CHECK(uses.use_count() == 1);
  *uses = 0;

  StreamAcceptor acceptor(io, {rdma_address(), 0});
  Stream stream(io);
  const Outcome<Stream> accepted;
  acceptor.async_accept(accepted);
  stream.async_connect(acceptor.local_endpoint(), Outcome<>());
  CHECK(await(accepted).error() == success);
  CHECK(*uses == 0);
}

}  // namespace asio_rdma::test
