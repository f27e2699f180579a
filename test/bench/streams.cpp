// The traffic of rstream: the client writes a burst, and the server reads it and writes one back.

#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/read.hpp>
#include <boost/asio/write.hpp>
#include <vector>

#include "link.hpp"
#include "measurement.hpp"
#include "works.hpp"

namespace bench {
namespace {

using asio_rdma::Stream;

constexpr std::size_t rstream_buffer_size = std::size_t{512} << 10;

asio::awaitable<void> exchange_bursts(Stream& stream, const Settings& settings,
                                      asio::mutable_buffer buffer, std::size_t count) {
  bool writing = !settings.is_server;
  for (std::size_t burst = 0; burst < 2 * count; ++burst, writing = !writing) {
    for (std::size_t transfer = 0; transfer < settings.depth; ++transfer) {
      std::size_t size = 0;
      if (writing) {
        size = co_await asio::async_write(stream, buffer, asio::deferred);
      } else {
        size = co_await asio::async_read(stream, buffer, asio::deferred);
      }
      check_size(size, buffer.size());
    }
  }
}

}  // namespace

void stream_bursts(const Settings& settings) {
  Context context(settings);
  const asio_rdma::StreamOptions options{.receive_buffer_size = rstream_buffer_size,
                                         .send_buffer_size = rstream_buffer_size};
  auto stream = open_socket<Stream, asio_rdma::StreamAcceptor>(context, settings, options);
  std::vector<char> bytes(settings.size);
  const auto repeat = [&](std::size_t count) {
    asio::co_spawn(context, exchange_bursts(stream, settings, asio::buffer(bytes), count), rethrow);
    context.resume();
  };

  // The buffers grow meanwhile. The first megabyte has a row of its own.
  const std::size_t warm_up = std::max<std::size_t>(settings.warm_up(), 1);
  if (settings.is_server) {
    repeat(warm_up + settings.count);
  } else {
    repeat(warm_up);
    // As rstream counts: one transfer in one direction.
    report("time", nanoseconds_of([&] { repeat(settings.count); }),
           2 * settings.count * settings.depth);
  }
  stream.close();
  context.resume();
}

void blocking_stream(const Settings& settings) {
  Context context(settings);
  auto stream =
      open_socket<Stream, asio_rdma::StreamAcceptor>(context, settings, asio_rdma::StreamOptions());
  std::vector<char> bytes(settings.size);
  take_part(settings, [&](std::size_t count) {
    for (; count != 0; --count) {
      if (!settings.is_server) asio::write(stream, asio::buffer(bytes));
      asio::read(stream, asio::buffer(bytes));
      if (settings.is_server) asio::write(stream, asio::buffer(bytes));
    }
  });
}

}  // namespace bench
