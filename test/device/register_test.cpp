#include <infiniband/verbs.h>
#include <sys/mman.h>
#include <sys/resource.h>

#include <algorithm>
#include <deque>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

using Registered = Outcome<MemoryRegion>;

/// Pages that nothing has touched, so that pinning them takes a while.
class FreshPages {
 public:
  explicit FreshPages(std::size_t size)
      : memory(mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
               size) {
    // A huge page would bring in a neighbour's memory too.
    REQUIRE(madvise(memory.data(), size, MADV_NOHUGEPAGE) == 0);
  }
  FreshPages(const FreshPages&) = delete;
  FreshPages& operator=(const FreshPages&) = delete;
  ~FreshPages() { munmap(memory.data(), memory.size()); }

  [[nodiscard]] bool any_is_present() const {
    std::vector<unsigned char> pages(memory.size() / 4096);
    REQUIRE(mincore(memory.data(), memory.size(), pages.data()) == 0);
    return std::ranges::count(pages, 1) != 0;
  }

  asio::mutable_buffer memory;
};

}  // namespace

TEST_CASE("async_register gives a region with the access that was asked for") {
  Pair pair({.require_registered = true});
  const Bytes source = pattern(10'000);
  Bytes target(source.size());
  const Registered readable;
  const Registered writable;
  async_register(pair.io, pair.client.domain(), asio::buffer(source), readable);
  // Nothing that it refers to outlives this statement.
  auto deferred = async_register(pair.io.get_executor(), pair.server.domain(), asio::buffer(target),
                                 Access::remote_write);
  std::move(deferred)(writable);
  const MemoryRegion from = pair.value_of(readable);
  const MemoryRegion to = pair.value_of(writable);
  CHECK(from.buffer().data() == source.data());
  CHECK(pair.write(pair.client, asio::buffer(source), to.remote()).error() == success);
  pair.send(pair.client, {});
  pair.receive(pair.server);
  CHECK(target == source);
  CHECK(pair.read(pair.client, from.buffer(), to.remote()).error() == error::not_registered);
}

TEST_CASE_FIXTURE(Bed, "async_register reports what a region's constructor would throw") {
  const auto error_of = [&](const ProtectionDomain& domain, auto memory, Access access) {
    const Registered outcome;
    async_register(io, domain, memory, access, outcome);
    CHECK(await(outcome).result().native_handle() == nullptr);
    return outcome.error();
  };
  const ProtectionDomain domain = rdma_device().default_domain();
  const FreshPages pages(4096);
  CHECK(error_of({}, pages.memory, Access::local) == asio::error::bad_descriptor);
  CHECK(error_of(domain, asio::const_buffer(pages.memory), Access::remote_write) ==
        asio::error::invalid_argument);
  CHECK(error_of(domain, asio::mutable_buffer(), Access::local) == success);
  REQUIRE(mprotect(pages.memory.data(), 4096, PROT_NONE) == 0);
  CHECK(error_of(domain, pages.memory, Access::local) == asio::error::fault);
}

TEST_CASE("async_register pins on another thread, and the context's end leaves no region") {
  const ProtectionDomain domain = rdma_device().default_domain();
  const FreshPages pages(16 << 20);
  const std::string before = settled_resources();
  const Registered outcome;
  {
    asio::io_context never_run;
    const auto faults_of_this_thread = [] {
      rusage usage{};
      getrusage(RUSAGE_THREAD, &usage);
      return usage.ru_minflt;
    };
    const long faults = faults_of_this_thread();
    async_register(never_run, domain, pages.memory, Access::remote_write, outcome);
    CHECK(faults_of_this_thread() - faults < 2000);
    wait_for([&] { return pages.any_is_present(); });
  }
  CHECK(!outcome.done());
  CHECK(settled_resources() == before);
}

TEST_CASE_FIXTURE(Bed, "a cancelled async_register either never touches the memory or succeeds") {
  const ProtectionDomain domain = rdma_device().default_domain();
  struct Attempt {
    FreshPages pages{512 << 10};
    asio::cancellation_signal signal;
    Registered outcome;
  };
  std::size_t aborted = 0;
  // A cancellation races with the threads, which now and then win every time.
  for (int round = 0; round < 20 && aborted == 0; ++round) {
    std::deque<Attempt> attempts(40);
    for (Attempt& each : attempts) {
      async_register(io, domain, each.pages.memory,
                     asio::bind_cancellation_slot(each.signal.slot(), each.outcome));
      if (&each == &attempts.front()) wait_for([&] { return each.pages.any_is_present(); });
      each.signal.emit(asio::cancellation_type::total);
    }
    for (Attempt& each : attempts) await(each.outcome);
    CHECK(attempts.front().outcome.error() == success);
    for (Attempt& each : attempts) {
      const bool made = each.outcome.error() != asio::error::operation_aborted;
      CHECK(each.pages.any_is_present() == made);
      CHECK((each.outcome.result().native_handle() != nullptr) == made);
      aborted += made ? 0 : 1;
    }
  }
  CHECK(aborted != 0);
}

TEST_CASE("a region names a part of itself to a peer, and refuses what lies outside") {
  Pair pair;
  Bytes bytes = pattern(300);
  const MemoryRegion region(pair.server.domain(), asio::buffer(&bytes[100], 100), all_access);
  Bytes fetched(30);
  const RemoteBuffer part = region.remote(asio::buffer(&bytes[170], 30));
  CHECK(part == region.remote().slice(70, 30));
  CHECK(pair.read(pair.client, asio::buffer(fetched), part).error() == success);
  CHECK(fetched == Bytes(&bytes[170], &bytes[200]));
  CHECK(region.remote(region.buffer()) == region.remote());
  CHECK(region.remote(asio::buffer(&bytes[200], 0)).size == 0);

  for (const asio::const_buffer outside :
       {asio::buffer(&bytes[99], 2), asio::buffer(&bytes[170], 31), asio::buffer(&bytes[201], 0),
        asio::buffer(&bytes[150], SIZE_MAX)}) {
    error_code error;
    CHECK(region.remote(outside, error) == RemoteBuffer());
    CHECK(error == error::out_of_bounds);
  }
  CHECK(thrown_by([&] { return MemoryRegion().remote(region.buffer()); }).code ==
        error::out_of_bounds);
}

TEST_CASE("the native handles are those that the connection uses") {
  const Pair pair;
  const ProtectionDomain domain = pair.client.domain();
  const ibv_qp* queue_pair = pair.client.native_handle().queue_pair;
  CHECK(domain.native_handle() == queue_pair->pd);
  CHECK(pair.client.device().native_handle() == queue_pair->context);
  const MemoryRegion region = MemoryRegion::allocate(domain, 100, all_access);
  CHECK(region.native_handle()->pd == queue_pair->pd);
  CHECK(region.native_handle()->rkey == region.remote().key);

  CHECK(MemoryRegion().native_handle() == nullptr);
  CHECK(ProtectionDomain().native_handle() == nullptr);
  error_code error;
  CHECK(Device().native_handle(error) == nullptr);
  CHECK(error == thrown_by([] { return Device().default_domain(); }).code);
}

}  // namespace asio_rdma::test
