// Connects and closes 10,000 times, or SOAK_CYCLES times, and fails if anything grows.

#include <malloc.h>
#include <unistd.h>

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::size_t reports = 10;

std::size_t cycles_wanted() {
  const char* text = std::getenv("SOAK_CYCLES");  // NOLINT(concurrency-mt-unsafe)
  return text != nullptr ? std::stoul(text) : 10'000;
}

std::size_t kibibytes_in(const char* path, const std::string& field) {
  std::ifstream file(path);
  for (std::string word; file >> word;) {
    if (std::size_t value = 0; word == field && file >> value) return value;
  }
  FAIL(path, " has no ", field);
  return 0;
}

/// Sizes are in KiB.
struct Usage {
  std::size_t heap = mallinfo2().uordblks >> 10;
  std::size_t resident = kibibytes_in("/proc/self/status", "VmRSS:");
  /// Only shown: it is the whole machine's, and holds closed connections for a minute.
  std::size_t kernel = kibibytes_in("/proc/meminfo", "SUnreclaim:");
  std::string resources = resources_in_use();
};

struct Soak : Bed {
  std::pair<Connection, Connection> connect_pair() {
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    const Outcome<Connection> connected = connect(acceptor.local_endpoint());
    REQUIRE_MESSAGE(connected.error() == success, connected.result().diagnostic());
    return {value_of(connected), value_of(accepted)};
  }

  /// Either end leaves first, in good order or abruptly.
  void cycle() {
    // The watchdog's limit is for one cycle, not for the whole run.
    alarm(60);
    auto [client, server] = connect_pair();
    REQUIRE(send(client, asio::buffer(bytes)).error() == success);
    REQUIRE(bytes_of(value_of(receive(server)).data()) == bytes);
    Connection& first = cycles % 2 == 0 ? client : server;
    Connection& second = cycles % 2 == 0 ? server : client;
    if (cycles % 4 < 2) REQUIRE(disconnect(first).error() == success);
    first.close();
    REQUIRE(receive(second).error() == asio::error::eof);
    ++cycles;
  }

  /// In the first half a standing connection keeps the shared queues alive. In the second they come
  /// and go with each cycle.
  Usage run_up_to(std::size_t goal) {
    const std::size_t half_way = (cycles + goal) / 2;
    for (const auto standing = connect_pair(); cycles < half_way;) cycle();
    while (cycles < goal) cycle();
    Usage usage;
    std::cout << cycles << " cycles: heap " << usage.heap << " KiB, resident " << usage.resident
              << " KiB, kernel " << usage.kernel << " KiB," << usage.resources << std::endl;
    return usage;
  }

  Acceptor acceptor{io, {rdma_address(), 0}};
  Bytes bytes = pattern(1000);
  std::size_t cycles = 0;
};

}  // namespace

TEST_CASE_FIXTURE(Soak, "connecting and closing leaves memory and kernel resources level") {
  const std::size_t total = cycles_wanted();
  // The first stretch fills the caches.
  const Usage settled = run_up_to(total / reports);
  for (std::size_t report = 2; report <= reports; ++report) {
    const Usage now = run_up_to(total * report / reports);
    CHECK(now.resources == settled.resources);
    CHECK(now.heap <= settled.heap + 64);
    CHECK(now.resident <= settled.resident + 1024);
  }
}

}  // namespace asio_rdma::test
