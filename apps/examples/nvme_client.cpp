// A client of NVMe over Fabrics. A Connection adds nothing to the wire, so it can speak to the
// kernel's target. It uses namespace 1, and changes it only with the command "write".

#include <algorithm>
#include <asio_rdma/asio_rdma.hpp>
#include <boost/asio/as_tuple.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/uuid/random_generator.hpp>
#include <boost/uuid/uuid_io.hpp>
#include <charconv>
#include <cstring>
#include <iostream>
#include <sstream>
#include <vector>

#include "nvme_commands.hpp"

namespace asio = boost::asio;
using namespace std::chrono_literals;
using asio_rdma::Access, asio_rdma::Connection, asio_rdma::MemoryRegion, nvme::Opcode;

constexpr std::uint32_t namespace_id = 1;
constexpr std::size_t buffer_size = std::size_t{256} << 10;

void require(bool holds, const std::string& otherwise) {
  if (!holds) throw std::runtime_error(otherwise);
}

nvme::Command command(Opcode opcode, std::uint32_t namespace_or_type, std::uint32_t word10 = 0,
                      std::uint32_t word11 = 0, std::uint32_t word12 = 0) {
  return {.opcode = opcode,
          .namespace_or_type = namespace_or_type,
          .words = {word10, word11, word12, 0, 0, 0}};
}

std::string explain(unsigned status) {
  std::ostringstream text;
  text << "the target answered with status 0x" << std::hex << status;
  if (status == 0x182) text << ": it has no such subsystem at this port";
  if (status == 0x184) text << ": the subsystem does not allow this host";
  return text.str();
}

// A controller at the target, with its admin queue and one I/O queue. One command runs at a time.
class Controller {
 public:
  explicit Controller(const std::string& subsystem) {
    require(subsystem.size() <= 223, "a subsystem's name has at most 223 bytes");
    const boost::uuids::uuid id = boost::uuids::random_generator()();
    std::copy(id.begin(), id.end(), hello_.host_id.begin());
    std::ranges::copy("nqn.2014-08.org.nvmexpress:uuid:" + to_string(id), hello_.host_name.begin());
    std::ranges::copy(subsystem, hello_.subsystem_name.begin());
  }

  asio::awaitable<void> open(const std::string& host, const std::string& port) {
    admin_ = co_await open_queue(host, port, 0);
    co_await enable();
    const auto controller = co_await identify<nvme::ControllerIdentity>(0, 1);
    const auto space = co_await identify<nvme::NamespaceIdentity>(namespace_id, 0);
    // A page has at least 4 KiB.
    const unsigned order = controller.transfer_order;
    const std::size_t largest = order == 0 || order > 6 ? buffer_size : std::size_t{4096} << order;
    const nvme::NamespaceIdentity::Format format = space.format();
    require(space.blocks != 0, "the subsystem has no namespace 1");
    require(format.metadata_size == 0 && format.block_order >= 9 && format.block_order <= 13,
            "only blocks of 512 to 8,192 bytes without metadata are supported");
    blocks = space.blocks;
    block_size = std::size_t{1} << format.block_order;
    blocks_at_once = largest / block_size;
    io_ = co_await open_queue(host, port, 1);
  }

  // Moves `count` blocks between the namespace and `data()`.
  asio::awaitable<void> transfer(Opcode opcode, std::uint64_t first, std::size_t count) {
    const nvme::Command request =
        command(opcode, namespace_id, static_cast<std::uint32_t>(first),
                static_cast<std::uint32_t>(first >> 32), static_cast<std::uint32_t>(count - 1));
    co_await execute(io_, request, count * block_size);
  }

  asio::awaitable<void> flush() { co_await execute(io_, command(Opcode::flush, namespace_id)); }

  asio::awaitable<void> close() {
    // Each command has had its answer, so the disconnects need prove nothing.
    co_await io_.async_disconnect(asio::as_tuple(asio::deferred));
    co_await admin_.async_disconnect(asio::as_tuple(asio::deferred));
  }

  [[nodiscard]] char* data() const { return static_cast<char*>(buffer_.buffer().data()); }

  std::uint64_t blocks = 0;
  std::size_t block_size = 0;
  std::size_t blocks_at_once = 0;

 private:
  // Each queue is a connection of its own.
  asio::awaitable<Connection> open_queue(const std::string& host, const std::string& port,
                                         std::uint16_t number) {
    nvme::QueueRequest request{.queue = number};
    if (number != 0) request.controller = hello_.controller;
    const asio_rdma::ConnectionOptions options{
        .private_data = asio::buffer(&request, sizeof request), .receive_depth = nvme::queue_size};
    asio_rdma::Connector connector(co_await asio::this_coro::executor, options);
    Connection queue = co_await connector.async_connect(host, port);
    if (number == 0) {
      buffer_ = MemoryRegion::allocate(queue.domain(), buffer_size,
                                       Access::remote_read | Access::remote_write);
    }
    std::memcpy(data(), &hello_, sizeof hello_);
    const nvme::Command connect =
        command(Opcode::fabrics, nvme::connect, std::uint32_t{number} << 16, nvme::queue_size - 1);
    const std::uint32_t result = co_await execute(queue, connect, sizeof hello_);
    hello_.controller = static_cast<std::uint16_t>(result);
    co_return queue;
  }

  asio::awaitable<void> enable() {
    co_await execute(admin_, command(Opcode::fabrics, nvme::set_property, 0,
                                     nvme::configuration_property, nvme::enabled_configuration));
    asio::steady_timer pause(admin_.get_executor());
    for (int attempt = 0; attempt < 100; ++attempt) {
      const std::uint32_t status = co_await execute(
          admin_, command(Opcode::fabrics, nvme::get_property, 0, nvme::status_property));
      if ((status & nvme::ready_status) != 0) co_return;
      pause.expires_after(100ms);
      co_await pause.async_wait(asio::deferred);
    }
    throw std::runtime_error("the controller is not ready after 10 s");
  }

  template <class Identity>
  asio::awaitable<Identity> identify(std::uint32_t space, std::uint32_t kind) {
    Identity identity;
    co_await execute(admin_, command(Opcode::identify, space, kind), sizeof identity);
    asio::buffer_copy(asio::buffer(&identity, sizeof identity), buffer_.buffer());
    co_return identity;
  }

  asio::awaitable<std::uint32_t> execute(Connection& queue, nvme::Command request,
                                         std::size_t data_size = 0) {
    const asio_rdma::RemoteBuffer memory = buffer_.remote(asio::buffer(data(), data_size));
    request.id = ++last_id_ % nvme::queue_size;
    request.address = memory.address;
    request.length = static_cast<std::uint32_t>(memory.size);
    request.key = memory.key;
    co_await queue.async_send(asio::buffer(&request, sizeof request));
    nvme::Completion answer;
    const std::size_t size = co_await queue.async_receive(asio::buffer(&answer, sizeof answer));
    require(size == sizeof answer && answer.id == request.id, "the answer is no NVMe completion");
    const unsigned status = answer.status >> 1 & 0x7ffU;
    if (status != 0) throw std::runtime_error(explain(status));
    co_return answer.result;
  }

  nvme::ConnectData hello_;
  std::uint16_t last_id_ = 0;
  MemoryRegion buffer_;
  Connection admin_;
  Connection io_;
};

std::uint64_t to_number(const std::string& text) {
  std::uint64_t number = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), number);
  require(error == std::errc() && *end == '\0', "not a number of blocks: " + text);
  return number;
}

asio::awaitable<void> run(std::vector<std::string> words) {
  const bool writing = words.size() == 6 && words[3] == "write";
  const bool reading = words.size() == 6 && words[3] == "read";
  require(writing || reading || words.size() == 3,
          "arguments: HOST PORT SUBSYSTEM [read FIRST-BLOCK COUNT | write FIRST-BLOCK COUNT]\n"
          "read copies blocks to standard output; write overwrites them from standard input");
  const std::uint64_t first = words.size() == 6 ? to_number(words[4]) : 0;
  const std::uint64_t count = words.size() == 6 ? to_number(words[5]) : 0;

  Controller disk(words[2]);
  co_await disk.open(words[0], words[1]);
  const std::string extent =
      std::to_string(disk.blocks) + " blocks of " + std::to_string(disk.block_size) + " bytes";
  if (words.size() == 3) std::cout << extent << '\n';
  require(first <= disk.blocks && count <= disk.blocks - first, "the namespace has only " + extent);

  for (std::uint64_t done = 0; done < count;) {
    const std::size_t blocks = std::min<std::uint64_t>(count - done, disk.blocks_at_once);
    const auto size = static_cast<std::streamsize>(blocks * disk.block_size);
    require(reading || std::cin.read(disk.data(), size),
            "the input is too short; " + std::to_string(done) + " blocks were written");
    co_await disk.transfer(writing ? Opcode::write : Opcode::read, first + done, blocks);
    require(writing || std::cout.write(disk.data(), size).flush(), "cannot write the output");
    done += blocks;
  }
  if (writing) co_await disk.flush();
  co_await disk.close();
}

int main(int argc, char** argv) try {
  asio::io_context context;
  co_spawn(context, run({argv + 1, argv + argc}), [](const std::exception_ptr& failure) {
    if (failure) std::rethrow_exception(failure);
  });
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
