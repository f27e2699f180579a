// What makes hardware faster, and the software devices ignore. So only the asking can be tested.

#include <infiniband/verbs.h>

#include <algorithm>
#include <cstdlib>
#include <fstream>

#include "seam/tests/seam.hpp"
#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

bool is_relaxed(unsigned access) { return (access & IBV_ACCESS_RELAXED_ORDERING) != 0; }

/// Sets the variable for as long as this lives. No other thread may run meanwhile.
struct OrderingSwitch {
  static constexpr const char* name = "ASIO_RDMA_RELAXED_ORDERING";

  explicit OrderingSwitch(const char* value) {
    settled_resources();
    setenv(name, value, 1);  // NOLINT(concurrency-mt-unsafe)
  }
  OrderingSwitch(const OrderingSwitch&) = delete;
  OrderingSwitch& operator=(const OrderingSwitch&) = delete;
  ~OrderingSwitch() { unsetenv(name); }  // NOLINT(concurrency-mt-unsafe)
};

/// The kernel's flags of the mapping that holds `address`.
std::string mapping_flags(std::uintptr_t address) {
  std::ifstream maps("/proc/self/smaps");
  bool holds = false;
  for (std::string line; std::getline(maps, line);) {
    if (holds && line.starts_with("VmFlags:")) return line;
    char* end = nullptr;
    const std::uintptr_t first = std::strtoull(line.c_str(), &end, 16);
    if (*end == '-') holds = first <= address && address < std::strtoull(end + 1, nullptr, 16);
  }
  return {};
}

}  // namespace

TEST_CASE("a region has relaxed ordering only if it is asked for") {
  const Seam seam;
  const ProtectionDomain domain(rdma_device());
  const MemoryRegion strict = MemoryRegion::allocate(domain, 8, Access::remote_write);
  const MemoryRegion relaxed = MemoryRegion::allocate(domain, 8, Access::relaxed_ordering);
  CHECK(seam.record().access ==
        std::vector<unsigned>{IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE,
                              IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_RELAXED_ORDERING});
}

TEST_CASE("the library's buffers have relaxed ordering, but for a table that is polled") {
  const Seam seam;
  Pair pair;
  REQUIRE(pair.send(pair.client, asio::buffer(pattern(1000))).error() == success);
  CHECK(std::ranges::count_if(seam.record().access, is_relaxed) == 3);

  seam.follow({});
  Streams().check_usable();
  for (const unsigned access : seam.record().access) {
    CHECK(is_relaxed(access) == !(on_iwarp() && (access & IBV_ACCESS_REMOTE_WRITE) != 0));
  }
}

TEST_CASE("ASIO_RDMA_RELAXED_ORDERING switches that off, and a wrong value is named") {
  const Seam seam;
  {
    const OrderingSwitch off("0");
    Streams().check_usable();
    REQUIRE_FALSE(seam.record().access.empty());
    CHECK(std::ranges::none_of(seam.record().access, is_relaxed));
  }
  const OrderingSwitch wrong("maybe");
  Bed bed;
  const Outcome<Connection> outcome = bed.connect({rdma_address(), 7471});
  CHECK(outcome.error() == asio::error::invalid_argument);
  CHECK_CONTAINS(outcome.result().diagnostic(), "ASIO_RDMA_RELAXED_ORDERING must be 0 or 1");
}

TEST_CASE("contexts take the device's completion vectors in turn") {
  const Seam seam;
  const std::vector<Pair> contexts(3);
  CHECK(seam.record().completion_vectors.size() == contexts.size());
}

TEST_CASE("a block of 2 MiB or more is aligned and advised for huge pages") {
  constexpr std::size_t huge = 2 << 20;
  const ProtectionDomain domain(rdma_device());
  for (const std::size_t size : {huge - 1, huge, huge + 5}) {
    CAPTURE(size);
    const MemoryRegion region = MemoryRegion::allocate(domain, size);
    const std::uintptr_t address = region.remote().address;
    CHECK((mapping_flags(address).find(" hg") != std::string::npos) == (size >= huge));
    if (size >= huge) CHECK(address % huge == 0);
  }
}

}  // namespace asio_rdma::test
