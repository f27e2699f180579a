// Memory that the library must copy, where it would rather pin it for one transfer.

#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <cerrno>
#include <fstream>
#include <sstream>

#include "faults/support/child.hpp"
#include "seam/tests/seam.hpp"
#include "support/message_sockets.hpp"

namespace asio_rdma::test {
namespace {

constexpr std::size_t one_mebibyte = 1 << 20;

class MappedFile {
 public:
  MappedFile(const Bytes& bytes, int protection, int sharing) {
    const int file = memfd_create("mapped", MFD_CLOEXEC);
    REQUIRE(::write(file, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size()));
    memory = {mmap(nullptr, bytes.size(), protection, sharing, file, 0), bytes.size()};
    close(file);
  }
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile() { munmap(memory.data(), memory.size()); }

  /// What the process holds of the mapping apart from the file.
  [[nodiscard]] std::size_t copied_kibibytes() const {
    std::ostringstream start;
    start << std::hex << reinterpret_cast<std::uintptr_t>(memory.data()) << '-';
    std::ifstream fields("/proc/self/smaps");
    std::string field;
    while (fields >> field && !field.starts_with(start.str())) continue;
    while (fields >> field && field != "Anonymous:") continue;
    std::size_t kibibytes = 0;
    REQUIRE(static_cast<bool>(fields >> kibibytes));
    return kibibytes;
  }

  asio::mutable_buffer memory;
};

/// Gives the bytes that the sender copied.
std::uint64_t send_in_mebibytes(asio::const_buffer bytes) {
  MessageSockets sockets(with_grants);
  for (; bytes.size() != 0; bytes += one_mebibyte) {
    const Sized sent;
    sockets.client.async_send(asio::buffer(bytes, one_mebibyte), sent);
    const auto received = sockets.start_receive(sockets.server, one_mebibyte);
    REQUIRE(sockets.await(received).error() == success);
    REQUIRE(sockets.await(sent).error() == success);
    CHECK((received.moved() == bytes_of(asio::buffer(bytes, one_mebibyte))));
  }
  return sockets.client.statistics().bytes_copied;
}

void check_only_private_files_are_copied() {
  const Bytes bytes = pattern(2 * one_mebibyte);
  const MappedFile read_only(bytes, PROT_READ, MAP_PRIVATE);
  CHECK(send_in_mebibytes(read_only.memory) == bytes.size());
  CHECK(read_only.copied_kibibytes() == 0);

  const MappedFile patched(bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE);
  for (const std::size_t offset : {std::size_t{0}, one_mebibyte - 1}) {
    asio::buffer_copy(patched.memory + offset, asio::buffer("x", 1));
  }
  const std::size_t before = patched.copied_kibibytes();
  send_in_mebibytes(patched.memory);
  CHECK(patched.copied_kibibytes() == before);

  CHECK(send_in_mebibytes(MappedFile(bytes, PROT_READ | PROT_WRITE, MAP_SHARED).memory) == 0);
  CHECK(send_in_mebibytes(asio::buffer(bytes)) == 0);
}

/// Forks at each turn of the context while large transfers use the middle of one allocation.
void check_children_keep_neighbours() {
  Bytes block = pattern(one_mebibyte + 200);
  const asio::mutable_buffer middle = asio::buffer(asio::buffer(block) + 100, one_mebibyte);
  const auto await_while_forking = [&](Bed& bed, const Sized& outcome) {
    bed.run_until([&] {
      const int ends = block.front() + block.back();
      const volatile std::uint8_t* const bytes = block.data();
      REQUIRE(Child([&] { return bytes[0] + bytes[block.size() - 1] == ends ? 0 : 1; }).wait() ==
              0);
      return outcome.done();
    });
    CHECK(outcome.error() == success);
  };

  MessageSockets sockets(with_grants);
  const Sized sent;
  sockets.client.async_send(middle, sent);
  const auto copy = sockets.start_receive(sockets.server, one_mebibyte);
  await_while_forking(sockets, sent);
  sockets.await(copy);
  CHECK((copy.moved() == bytes_of(middle)));

  const Sized received;
  sockets.start_send(sockets.client, one_mebibyte);
  sockets.server.async_receive(middle, received);
  await_while_forking(sockets, received);
  CHECK((bytes_of(middle) == pattern(one_mebibyte, one_mebibyte)));

  Pair pair;
  const MemoryRegion source = region_with(pair.server.domain(), pattern(one_mebibyte, 3));
  const Sized fetched;
  pair.client.async_read(middle, source.remote(), fetched);
  await_while_forking(pair, fetched);
  CHECK((bytes_of(middle) == pattern(one_mebibyte, 3)));
}

}  // namespace

TEST_CASE("sending a private mapping of a file does not make the process grow") {
  check_only_private_files_are_copied();

  Pair pair({.receive_depth = 1, .receive_buffer_size = one_mebibyte});
  const MappedFile file(pattern(one_mebibyte), PROT_READ, MAP_PRIVATE);
  const MemoryRegion target = region_with(pair.server.domain(), Bytes(one_mebibyte));
  CHECK(pair.write(pair.client, file.memory, target.remote()).error() == success);
  CHECK(pair.send(pair.client, file.memory).error() == success);
  CHECK(file.copied_kibibytes() == 0);
}

TEST_CASE("a private mapping is told apart for an ordinary user too, even just after setuid") {
  if (lacks_own_network() || !in_new_process_with("TEST_AS_NOBODY")) return;
  REQUIRE(setuid(65534) == 0);
  check_only_private_files_are_copied();
  REQUIRE(prctl(PR_SET_DUMPABLE, 1) == 0);
  check_only_private_files_are_copied();
}

TEST_CASE("a large read into memory that the kernel will not pin is copied") {
  Pair pair;
  const Bytes bytes = pattern(one_mebibyte);
  const MemoryRegion source = region_with(pair.server.domain(), bytes);
  const MappedFile file(Bytes(one_mebibyte), PROT_READ | PROT_WRITE, MAP_SHARED);
  // On iWARP the first registration is the target's. RoCE always copies.
  const Seam seam({.fault = {.call = "ibv_reg_mr", .nth = on_iwarp() ? 1U : 0U, .error = EFAULT}});
  REQUIRE(pair.read(pair.client, file.memory, source.remote()).error() == success);
  CHECK((bytes_of(file.memory) == bytes));
  CHECK(pair.client.statistics().bytes_copied == bytes.size());

  Bytes plain(one_mebibyte);
  REQUIRE(pair.read(pair.client, asio::buffer(plain), source.remote()).error() == success);
  CHECK((plain == bytes));
  CHECK(pair.client.statistics().bytes_copied == (on_iwarp() ? 1 : 2) * bytes.size());
}

TEST_CASE("before Linux 5.13 a forked child keeps what lies beside a large message") {
  if (in_new_process_with("SEAM_OLD_KERNEL")) check_children_keep_neighbours();
}

TEST_CASE("with RDMAV_FORK_SAFE a forked child keeps what lies beside a large message") {
  if (in_new_process_with("RDMAV_FORK_SAFE")) check_children_keep_neighbours();
}

}  // namespace asio_rdma::test
