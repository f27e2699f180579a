// Whole messages between ordinary buffers. peers/traffic.hpp is the same for other libraries.

#include <asio_rdma/message_acceptor.hpp>

#include "flow.hpp"
#include "link.hpp"
#include "player.hpp"
#include "works.hpp"

namespace bench {
namespace {

MessageSocket open_message_socket(Context& context, const Settings& settings,
                                  const asio_rdma::MessageOptions& options = {}) {
  return open_socket<MessageSocket, asio_rdma::MessageAcceptor>(context, settings, options);
}

void play_message_round_trips(const Settings& settings, const asio_rdma::MessageOptions& options) {
  Context context(settings);
  MessageSocket socket = open_message_socket(context, settings, options);
  play_round_trips(context, socket, settings);
  socket.close();
  context.resume();
}

void play_flow(const Settings& settings, bool registers_buffers) {
  Context context(settings);
  MessageSocket socket = open_message_socket(context, settings);
  Flow flow(socket, settings, settings.is_server);
  if (registers_buffers) flow.register_buffers();
  take_part(settings, [&](std::size_t count) {
    flow.begin(count);
    context.resume();
  });
  const asio_rdma::Statistics moved = socket.statistics();
  report("registrations", 100.0 * static_cast<double>(moved.registrations),
         moved.messages_sent + moved.messages_received);
  socket.close();
  context.resume();
}

}  // namespace

void message_round_trip(const Settings& settings) { play_message_round_trips(settings, {}); }

void tcp_message_round_trip(const Settings& settings) {
  play_message_round_trips(settings, {.fallback = {asio_rdma::TransportPolicy::tcp_only}});
}

void message_flow(const Settings& settings) { play_flow(settings, false); }

void message_flow_in_regions(const Settings& settings) { play_flow(settings, true); }

}  // namespace bench
