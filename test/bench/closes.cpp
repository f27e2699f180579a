// What closing a stream costs, alone and beside TCP sockets that have nothing to do with it.

#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <ctime>
#include <vector>

#include "link.hpp"
#include "measurement.hpp"
#include "works.hpp"

namespace bench {
namespace {

using asio::ip::tcp;
using asio_rdma::Stream;

// A close waits for the peer's acknowledgement, and the instruction clock would count that too.
double processor_nanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return static_cast<double>(time.tv_sec) * 1e9 + static_cast<double>(time.tv_nsec);
}

double cost_of_closes(Context& context, asio_rdma::StreamAcceptor& acceptor, std::size_t count) {
  const auto done = [](error_code error, auto...) { check(error); };
  double total = 0;
  for (; count != 0; --count) {
    Stream client(context);
    Stream server(context);
    acceptor.async_accept(server, done);
    client.async_connect(acceptor.local_endpoint(), done);
    context.resume();

    const double start = processor_nanoseconds();
    client.async_write_some(asio::buffer("hello"), [&](error_code error, std::size_t) {
      check(error);
      client.async_close(done);
    });
    context.resume();
    total += processor_nanoseconds() - start;
  }
  return total;
}

std::vector<tcp::socket> open_tcp_sockets(asio::io_context& context, std::size_t count) {
  tcp::acceptor acceptor(context, {asio::ip::address_v4::loopback(), 0});
  std::vector<tcp::socket> sockets;
  while (sockets.size() < count) {
    sockets.emplace_back(context).connect(acceptor.local_endpoint());
    // A reset, so that they do not stay behind in TIME_WAIT.
    sockets.back().set_option(tcp::socket::linger(true, 0));
    sockets.push_back(acceptor.accept());
  }
  return sockets;
}

}  // namespace

void close_streams(const Settings& settings) {
  Context context(settings);
  asio_rdma::StreamAcceptor acceptor(context, settings.server);
  cost_of_closes(context, acceptor, settings.warm_up());
  report("time-alone", cost_of_closes(context, acceptor, settings.count), settings.count);

  asio::io_context other;
  const std::vector<tcp::socket> unrelated = open_tcp_sockets(other, settings.connections);
  report("time", cost_of_closes(context, acceptor, settings.count), settings.count);
}

}  // namespace bench
