// One-sided transfers, against a server that only exposes memory.

#include <algorithm>
#include <asio_rdma/memory_region.hpp>
#include <boost/asio/co_spawn.hpp>
#include <span>

#include "link.hpp"
#include "measurement.hpp"
#include "process_usage.hpp"
#include "works.hpp"

namespace bench {
namespace {

using asio_rdma::Access;
using asio_rdma::MemoryRegion;

enum class Direction { write, read };

constexpr char server_filling = 's';
constexpr char client_filling = 'c';

std::span<char> bytes_of(const MemoryRegion& region) {
  return {static_cast<char*>(region.buffer().data()), region.buffer().size()};
}

void expose_memory(const Settings& settings) {
  Context context(settings);
  asio_rdma::Acceptor acceptor(context, settings.server, options_for(settings));
  MemoryRegion region;
  Connection connection;
  acceptor.async_next_request([&](error_code error, asio_rdma::ConnectRequest request) {
    check(error);
    const asio_rdma::ProtectionDomain domain(request.device());
    request.use_domain(domain);
    region =
        MemoryRegion::allocate(domain, settings.size, Access::remote_read | Access::remote_write);
    std::ranges::fill(bytes_of(region), server_filling);
    request.options().private_data = region.remote().to_bytes();
    request.async_accept([&](error_code outcome, Connection accepted) {
      check_made(outcome, accepted);
      connection = std::move(accepted);
      connection.async_wait_disconnect([](error_code end) { check(end); });
    });
  });
  context.resume();
}

class TransferClient {
 public:
  explicit TransferClient(const Settings& settings)
      : context_(settings),
        connection_(open_link(context_, settings, options_for(settings))),
        // iWARP places a read as a remote write.
        region_(MemoryRegion::allocate(connection_.domain(), settings.size, Access::remote_write)),
        buffer_(region_.buffer()),
        remote_(asio_rdma::RemoteBuffer::from_bytes(connection_.peer_private_data())) {
    check(connection_.limits().send_depth >= settings.send_depth, "the device lacks that depth");
    std::ranges::fill(bytes_of(region_), client_filling);
  }

  /// Begins `count` transfers, `depth` at a time.
  template <Direction direction>
  void begin_with_callbacks(std::size_t count, std::size_t depth) {
    left_ = count;
    for (; depth != 0 && left_ != 0; --depth) begin_next<direction>();
  }

  template <Direction direction>
  void begin_with_coroutines(std::size_t count, std::size_t depth) {
    left_ = count;
    for (; depth != 0; --depth) asio::co_spawn(context_, transfer_in_turn<direction>(), rethrow);
  }

  void complete() {
    context_.resume();
    check(left_ == 0, "some transfers were never begun");
  }

  /// Checks that the bytes moved, and disconnects.
  void finish(Direction direction) {
    if (direction == Direction::write) {
      std::ranges::fill(bytes_of(region_), 0);
      begin_with_callbacks<Direction::read>(1, 1);
      complete();
    }
    const char filling = direction == Direction::write ? client_filling : server_filling;
    check(std::ranges::all_of(bytes_of(region_), [=](char byte) { return byte == filling; }),
          "the wrong bytes arrived");
    disconnect(context_, connection_);
  }

 private:
  template <Direction direction, class... Token>
  auto transfer(Token... token) {
    --left_;
    if constexpr (direction == Direction::write) {
      return connection_.async_write(buffer_, remote_, token...);
    } else {
      return connection_.async_read(buffer_, remote_, token...);
    }
  }

  template <Direction direction>
  void begin_next() {
    transfer<direction>([this](error_code error, std::size_t size) {
      check(error);
      check_size(size, buffer_.size());
      if (left_ != 0) begin_next<direction>();
    });
  }

  template <Direction direction>
  asio::awaitable<void> transfer_in_turn() {
    while (left_ != 0) {
      const std::size_t size = co_await transfer<direction>();
      check_size(size, buffer_.size());
    }
  }

  Context context_;
  Connection connection_;
  MemoryRegion region_;
  asio::mutable_buffer buffer_;
  asio_rdma::RemoteBuffer remote_;
  std::size_t left_ = 0;
};

void run_pipeline(Settings settings, Direction direction,
                  void (TransferClient::*begin)(std::size_t, std::size_t)) {
  if (settings.is_server) return expose_memory(settings);
  settings.send_depth = settings.depth;
  TransferClient client(settings);
  report_mean_time("time", settings, [&](std::size_t count) {
    (client.*begin)(count, settings.depth);
    client.complete();
  });
  client.finish(direction);
}

}  // namespace

void write_with_callbacks(const Settings& settings) {
  run_pipeline(settings, Direction::write, &TransferClient::begin_with_callbacks<Direction::write>);
}

void write_with_coroutines(const Settings& settings) {
  run_pipeline(settings, Direction::write,
               &TransferClient::begin_with_coroutines<Direction::write>);
}

void read_with_callbacks(const Settings& settings) {
  run_pipeline(settings, Direction::read, &TransferClient::begin_with_callbacks<Direction::read>);
}

void read_with_coroutines(const Settings& settings) {
  run_pipeline(settings, Direction::read, &TransferClient::begin_with_coroutines<Direction::read>);
}

void queue_writes(const Settings& settings) {
  if (settings.is_server) return expose_memory(settings);
  TransferClient client(settings);
  // One at a time, so that it leaves no spare nodes that would flatter the memory figure.
  client.begin_with_callbacks<Direction::write>(settings.send_depth, 1);
  client.complete();

  const double heap_before = heap_bytes();
  double time = nanoseconds_of(
      [&] { client.begin_with_callbacks<Direction::write>(settings.count, settings.count); });
  const double memory = heap_bytes() - heap_before;
  time += nanoseconds_of([&] { client.complete(); });
  client.finish(Direction::write);
  report("time", time, settings.count);
  report("memory", memory, settings.count);
}

}  // namespace bench
