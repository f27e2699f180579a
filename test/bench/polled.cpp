// Polled round trips with both ends on one thread, for callgrind to count. A software device
// delivers within the call that posts, so no time goes into waiting and the count repeats.

#include <array>
#include <asio_rdma/message_acceptor.hpp>
#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/co_spawn.hpp>

#include "link.hpp"
#include "player.hpp"
#include "polled_peers.hpp"
#include "program.hpp"

namespace bench {
namespace {

enum class Style { callbacks, coroutines };

template <Style style, class Socket>
void play_both_ends(Context& context, Socket& client, Socket& server, const Settings& settings) {
  asio_rdma::set_polling(context, asio_rdma::Polling::busy());
  std::array players{Player(server, settings.size, true), Player(client, settings.size, false)};
  report_mean_time("time", settings, [&](std::size_t count) {
    for (auto& player : players) {
      if constexpr (style == Style::callbacks) {
        player.begin(count);
      } else {
        asio::co_spawn(context, player.play(count), rethrow);
      }
    }
    context.resume();
  });
}

template <Style style>
void on_connections(const Settings& settings) {
  Context context(settings);
  Connection server;
  asio_rdma::Acceptor acceptor(context, settings.server, options_for(settings));
  acceptor.async_accept([&](error_code error, Connection accepted) {
    check_made(error, accepted);
    server = std::move(accepted);
  });
  asio_rdma::Connector connector(context, options_for(settings));
  Connection client = connect_one(context, connector, settings);
  play_both_ends<style>(context, client, server, settings);
}

template <Style style, class Socket, class Acceptor>
void on_sockets(const Settings& settings) {
  Context context(settings);
  Socket client(context);
  Socket server(context);
  Acceptor acceptor(context, settings.server);
  const auto opened = [](error_code error) { check(error); };
  acceptor.async_accept(server, opened);
  client.async_connect(settings.server, opened);
  context.resume();
  play_both_ends<style>(context, client, server, settings);
}

template <Style style>
constexpr auto on_streams = on_sockets<style, asio_rdma::Stream, asio_rdma::StreamAcceptor>;

template <Style style>
constexpr auto on_messages =
    on_sockets<style, asio_rdma::MessageSocket, asio_rdma::MessageAcceptor>;

constexpr std::array works{
    Work{"verbs", polled_verbs, "Plain verbs, with one send in 32 signalled."},
    Work{"rsocket", polled_rsocket, "librdmacm's rsend and rrecv."},
    Work{"connection", on_connections<Style::callbacks>, "Connection, with callbacks."},
    Work{"await-connection", on_connections<Style::coroutines>, "Connection, with co_await."},
    Work{"message", on_messages<Style::callbacks>, "MessageSocket, with callbacks."},
    Work{"await-message", on_messages<Style::coroutines>, "MessageSocket, with co_await."},
    Work{"stream", on_streams<Style::callbacks>, "Stream, with callbacks."},
    Work{"await-stream", on_streams<Style::coroutines>, "Stream, with co_await."},
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program(bench::works, argc, argv); }
