// Where the drivers of iWARP adapters differ from Soft-iWARP, and from each other.

#include <rdma/rdma_cma.h>

#include <cerrno>

#include "seam/tests/like.hpp"

namespace asio_rdma::test {

TEST_CASE("iWARP hardware: probes and empty requests are such that every driver takes them") {
  if (lacks_iwarp_adapters()) return;
  for (const char* name : {"cxgb4", "irdma-iwarp", "erdma"}) {
    CAPTURE(std::string(name));
    const Like like(name);
    Pair pair({.keepalive = 20ms});
    pair.check_usable();
    const Outcome<> ended;
    pair.server.async_wait_disconnect(ended);
    pair.run_until([&] { return pair.client.statistics().probes_sent >= 3; });
    CHECK(pair.write(pair.client, {}, {}).error() == success);
    CHECK(pair.read(pair.client, {}, {}).error() == success);
    CHECK(pair.send(pair.client, {}).error() == success);
    CHECK(pair.disconnect(pair.client).error() == success);
    CHECK(pair.await(ended).error() == success);
  }
}

TEST_CASE("Chelsio: the loop runs on while the end of a connection waits for a silent peer") {
  if (lacks_iwarp_adapters()) return;
  const Like like("cxgb4");
  Pair pair;
  pair.check_usable();
  const MemoryRegion source = region_with(pair.server.domain(), Bytes(1 << 20));
  const MemoryRegion sink = region_with(pair.client.domain(), Bytes(1 << 20));
  like.follow({.settings = {.stall = Metronome::stall}});
  const Metronome metronome(pair.io);

  SUBCASE("a disconnect") { CHECK(pair.disconnect(pair.client).error() == success); }
  SUBCASE("a close") { pair.client.close(); }
  SUBCASE("a close that cuts a read off") {
    const Sized read;
    pair.client.async_read(sink.buffer(), source.remote(), read);
    pair.client.close();
    CHECK_MESSAGE(like.calls("ibv_destroy_qp") == 1, "the adapter has let go of the sink");
    CHECK(pair.await(read).error() == asio::error::operation_aborted);
  }
  CHECK(pair.receive(pair.server).error() == asio::error::eof);
  pair.run_until([&] { return like.calls("ibv_destroy_qp") == 2; });
  metronome.check_on_time();
}

TEST_CASE("E810: the loop runs on while rdma_accept waits for a silent client") {
  if (lacks_iwarp_adapters()) return;
  const Like like("irdma-iwarp", {.settings = {.stall = Metronome::stall}});
  Bed bed;
  Acceptor acceptor(bed.io, {rdma_address(), 0});
  const Outcome<Connection> accepted;
  acceptor.async_accept(accepted);
  const auto start = Metronome::Clock::now();
  const Metronome metronome(bed.io);
  Connection client = bed.value_of(bed.connect(acceptor.local_endpoint()));
  Connection server = bed.value_of(accepted);
  CHECK(Metronome::Clock::now() - start >= Metronome::stall);
  metronome.check_on_time();
  bed.check_usable(client, server);
}

TEST_CASE("eRDMA: reads work although the handshake carries no read depths") {
  if (lacks_iwarp_adapters()) return;
  const Like like("erdma");
  Pair pair({.read_depth = 16}, {.read_depth = 2});
  CHECK(pair.client.limits().read_depth == 16);
  const MemoryRegion source = region_with(pair.server.domain(), pattern(100));
  const MemoryRegion sink = region_with(pair.client.domain(), Bytes(100));
  const std::vector<Sized> reads(100);
  for (const Sized& each : reads) pair.client.async_read(sink.buffer(), source.remote(), each);
  CHECK(pair.await(reads.back()).error() == success);
  CHECK(bytes_of(sink.buffer()) == pattern(100));

  REQUIRE(pair.send(pair.client, {}).error() == success);
  CHECK(pair.disconnect(pair.client).error() == success);
  CHECK_MESSAGE(pair.client.statistics().probes_sent != 0, "a READ has checked the delivery");
}

TEST_CASE("iWARP hardware: a rejection is told from a port where nobody listens") {
  if (lacks_iwarp_adapters()) return;
  for (const std::string name : {"cxgb4", "irdma-iwarp", "erdma"}) {
    CAPTURE(name);
    const Like like(name);
    Bed bed;
    Acceptor acceptor(bed.io, {rdma_address(), 0});
    const auto rejected_with = [&](const PrivateData& reason) {
      Connector connector(bed.io);
      const Outcome<Connection> outcome;
      connector.async_connect(acceptor.local_endpoint(), outcome);
      bed.next_request(acceptor).reject(reason);
      return bed.await(outcome);
    };
    CHECK(rejected_with("busy").error() == error::rejected);
    const Outcome<Connection> bare = rejected_with({});
    const Endpoint vacant = Acceptor(bed.io, {rdma_address(), 0}).local_endpoint();
    CHECK(bed.connect(vacant).error() == asio::error::connection_refused);
    if (name == "erdma") {
      CHECK(bare.error() == asio::error::connection_refused);
      CHECK_CONTAINS(bare.result().diagnostic(), "or one rejected");
    } else {
      CHECK(bare.error() == error::rejected);
    }
  }
}

TEST_CASE("Chelsio: EIO in answer to a connect is no removal of the device") {
  if (lacks_iwarp_adapters()) return;
  const Like like("cxgb4", {.answer = {RDMA_CM_EVENT_CONNECT_ERROR, -EIO, 1}});
  Bed bed;
  CHECK(bed.connect({rdma_address(), 7471}).error() == error::handshake_failed);
}

TEST_CASE("Chelsio: a reset or a timeout is no orderly end, and what arrived is still delivered") {
  if (lacks_iwarp_adapters()) return;
  const Like like("cxgb4");
  for (const auto& [status, expected] : {std::pair(-ECONNRESET, asio::error::connection_reset),
                                         std::pair(-ETIMEDOUT, asio::error::timed_out)}) {
    Pair pair;
    like.follow({.settings = {.disconnect_status = status}});
    const Outcome<> ended;
    pair.server.async_wait_disconnect(ended);
    REQUIRE(pair.send(pair.client, asio::buffer("last", 4)).error() == success);
    pair.run_until([&] { return pair.server.statistics().unread_messages == 1; });
    pair.client.close();
    CHECK(pair.await(ended).error() == expected);
    CHECK(text_of(pair.value_of(pair.receive(pair.server)).data()) == "last");
    CHECK(pair.receive(pair.server).error() == expected);
  }
}

TEST_CASE("iWARP hardware: small writes share a completion") {
  if (lacks_iwarp_adapters()) return;
  const Like like("irdma-iwarp");
  Pair pair;
  const Bytes bytes = pattern(1000);
  const MemoryRegion target = region_with(pair.server.domain(), Bytes(bytes.size()));
  const std::vector<Sized> writes(bytes.size());
  for (std::size_t at = 0; at < bytes.size(); ++at) {
    pair.client.async_write(asio::buffer(&bytes[at], 1), target.remote().slice(at, 1), writes[at]);
  }
  CHECK(pair.await(writes.back()).error() == success);
  CHECK(pair.disconnect(pair.client).error() == success);
  CHECK(bytes_of(target.buffer()) == bytes);
  CHECK(like.record().unsignalled_requests > bytes.size() / 2);
}

TEST_CASE("iWARP hardware: immediate data is offered where the driver has it") {
  if (lacks_iwarp_adapters()) return;
  for (const std::string name : {"cxgb4", "irdma-iwarp", "erdma"}) {
    CAPTURE(name);
    const Like like(name);
    Pair pair;
    const MemoryRegion target = region_with(pair.server.domain(), Bytes(500));
    const auto check = [&](const Sized& sent, bool offered, std::optional<std::size_t> written) {
      REQUIRE(sent.error() == (offered ? success : asio::error::operation_not_supported));
      if (!offered) return;
      const Message message = pair.value_of(pair.receive(pair.server));
      CHECK(message.immediate() == 0x01020304);
      CHECK(message.written_size() == written);
    };
    const PostOptions options{.immediate = 0x01020304};
    check(pair.write(pair.client, asio::buffer(pattern(500)), target.remote(), options),
          name != "cxgb4", 500);
    check(pair.send(pair.client, asio::buffer("a", 1), options), name == "erdma", std::nullopt);
    pair.check_usable();
  }
}

TEST_CASE("iWARP: small reads into memory that the peer may not write share one registration") {
  if (lacks_iwarp_adapters()) return;
  const Seam seam;
  Pair pair;
  const Bytes bytes = pattern(100 * 200);
  const MemoryRegion source = region_with(pair.server.domain(), bytes);
  const MemoryRegion sink = region_with(pair.client.domain(), Bytes(bytes.size()), Access::local);
  seam.follow({});
  for (std::size_t at = 0; at < bytes.size(); at += 200) {
    const asio::mutable_buffer into = asio::buffer(sink.buffer() + at, 200);
    REQUIRE(pair.read(pair.client, into, source.remote().slice(at, 200)).error() == success);
  }
  CHECK(bytes_of(sink.buffer()) == bytes);
  CHECK(seam.calls("ibv_reg_mr") == 1);

  // Bytes on their way out never lie where the peer can write.
  REQUIRE(pair.send(pair.client, asio::buffer(pattern(1000))).error() == success);
  REQUIRE(seam.calls("ibv_reg_mr") == 2);
  CHECK((seam.record().access.back() & IBV_ACCESS_REMOTE_WRITE) == 0);
}

TEST_CASE("iWARP: require_registered refuses a read into a region without remote_write") {
  if (lacks_iwarp_adapters()) return;
  Pair pair({.require_registered = true});
  const MemoryRegion source = region_with(pair.server.domain(), pattern(100));
  const MemoryRegion closed = region_with(pair.client.domain(), Bytes(100), Access::local);
  const MemoryRegion open = region_with(pair.client.domain(), Bytes(100), Access::remote_write);
  CHECK(pair.read(pair.client, closed.buffer(), source.remote()).error() == error::not_registered);
  CHECK_CONTAINS(pair.client.diagnostic(), "Access::remote_write");
  CHECK(pair.read(pair.client, open.buffer(), source.remote()).error() == success);
  CHECK(bytes_of(open.buffer()) == pattern(100));
}

}  // namespace asio_rdma::test
