#include <asio_rdma/stream_acceptor.hpp>

#include "ping_pong.hpp"
#include "player.hpp"
#include "tcp_link.hpp"
#include "works.hpp"

namespace bench {

void round_trip(const Settings& settings) {
  Context context(settings);
  auto options = options_for(settings);
  options.receive_buffer_size = settings.size;
  Connection connection = open_link(context, settings, options);
  PingPong game(context, connection, settings.size);
  if (settings.is_server) {
    game.answer();
    context.resume();
  } else {
    report_mean_time("time", settings, [&](std::size_t count) { game.repeat(count); });
    disconnect(context, connection);
  }
}

void tcp_round_trip(const Settings& settings) {
  Context context(settings);
  asio::ip::tcp::socket socket = open_tcp_link(context, settings);
  play_round_trips(context, socket, settings);
}

void tcp_stream_round_trip(const Settings& settings) {
  Context context(settings);
  const asio_rdma::StreamOptions options{.fallback = {asio_rdma::TransportPolicy::tcp_only}};
  auto stream =
      open_socket<asio_rdma::Stream, asio_rdma::StreamAcceptor>(context, settings, options);
  play_round_trips(context, stream, settings);
}

}  // namespace bench
