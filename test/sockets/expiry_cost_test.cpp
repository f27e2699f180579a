// What an expiry costs, counted in the pending operations whose memory it touches.

#include <sys/mman.h>
#include <unistd.h>

#include <atomic>
#include <csignal>

#include "support/two_contexts.hpp"

namespace asio_rdma::test {
namespace {

/// Gives each operation a page of its own.
class WatchedPages {
 public:
  explicit WatchedPages(std::size_t count) : size_(count * page_size) {
    void* const pages =
        mmap(nullptr, size_, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    REQUIRE(pages != MAP_FAILED);
    first_ = static_cast<std::byte*>(pages);
  }
  WatchedPages(const WatchedPages&) = delete;
  WatchedPages& operator=(const WatchedPages&) = delete;
  ~WatchedPages() { munmap(first_, size_); }

  void* take(std::size_t size) {
    REQUIRE((size <= page_size && used_ < size_));
    return first_ + std::exchange(used_, used_ + page_size);
  }

  /// How many of the pages that were taken earlier `work` reads or writes.
  std::size_t touched_by(const std::function<void()>& work) {
    struct sigaction counting {};
    struct sigaction earlier {};
    counting.sa_flags = SA_SIGINFO;
    counting.sa_sigaction = open_page;
    touches = 0;
    REQUIRE(sigaction(SIGSEGV, &counting, &earlier) == 0);
    REQUIRE(mprotect(first_, used_, PROT_NONE) == 0);
    work();
    REQUIRE(mprotect(first_, used_, PROT_READ | PROT_WRITE) == 0);
    REQUIRE(sigaction(SIGSEGV, &earlier, nullptr) == 0);
    return touches;
  }

 private:
  static void open_page(int /*signal*/, siginfo_t* fault, void* /*context*/) {
    auto* const address = static_cast<std::byte*>(fault->si_addr);
    std::byte* const page = address - reinterpret_cast<std::uintptr_t>(address) % page_size;
    if (mprotect(page, page_size, PROT_READ | PROT_WRITE) != 0) std::abort();
    ++touches;
  }

  static inline const auto page_size = static_cast<std::size_t>(getpagesize());
  static inline std::atomic<std::size_t> touches = 0;

  std::size_t size_;
  std::size_t used_ = 0;
  std::byte* first_ = nullptr;
};

template <class T>
struct PageAllocator {
  using value_type = T;

  explicit PageAllocator(WatchedPages& source) noexcept : pages(&source) {}
  template <class Other>
  PageAllocator(const PageAllocator<Other>& other) noexcept : pages(other.pages) {}

  T* allocate(std::size_t count) const { return static_cast<T*>(pages->take(count * sizeof(T))); }
  void deallocate(T* /*memory*/, std::size_t /*count*/) const noexcept {}
  friend bool operator==(const PageAllocator&, const PageAllocator&) = default;

  WatchedPages* pages;
};

struct HandlerOnPage {
  using allocator_type = PageAllocator<void>;
  [[nodiscard]] allocator_type get_allocator() const noexcept { return allocator_type(*pages); }
  void operator()(error_code /*error*/, std::size_t /*size*/) const {}

  WatchedPages* pages;
};

}  // namespace

TEST_CASE_TEMPLATE("an operation with an expiry does not walk through those that are pending",
                   Socket, Stream, MessageSocket) {
  constexpr std::size_t pending = 300;
  WatchedPages pages(2 * (pending + 1));
  Bytes large(1 << 20);
  TwoContexts<Socket> ends;
  const auto begin_both = [&] {
    ends.server.expires_after(1h);
    ends.server.async_send(asio::buffer(large), HandlerOnPage{&pages});
    ends.server.async_receive(asio::buffer(large), HandlerOnPage{&pages});
  };
  for (std::size_t count = 0; count < pending; ++count) begin_both();
  const std::size_t touched = pages.touched_by(begin_both);
  // Joining a queue touches its last operation.
  CHECK(touched != 0);
  CHECK(touched < pending / 10);
  ends.server.abort();
}

}  // namespace asio_rdma::test
