// Polled round trips with both ends on one thread, for callgrind to count. A software device
// delivers within the call that posts, so no time goes into waiting and the count repeats.

#include <array>
#include <asio_rdma/call_socket.hpp>
#include <asio_rdma/message_acceptor.hpp>
#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/co_spawn.hpp>

#include "flow.hpp"
#include "link.hpp"
#include "player.hpp"
#include "polled_peers.hpp"
#include "program.hpp"

namespace bench {
namespace {

enum class Style { callbacks, coroutines, non_blocking_sends, run, calls };

/// The client makes one call after another, and the server sends each head back.
class Caller {
 public:
  Caller(MessageSocket& client, MessageSocket& server, std::size_t size)
      : client_(std::move(client)), server_(std::move(server)), head_(size) {}

  void begin(std::size_t count) {
    call(count);
    answer(count);
  }

 private:
  void call(std::size_t left) {
    client_.async_call(asio::buffer(head_), [this, left](error_code error, asio_rdma::Reply reply) {
      check(error);
      check_size(reply.head().size(), head_.size());
      if (left > 1) call(left - 1);
    });
  }

  void answer(std::size_t left) {
    server_.async_next_call([this, left](error_code error, asio_rdma::Call call) {
      check(error);
      call.async_reply(call.head(), [](error_code sent) { check(sent); });
      if (left > 1) answer(left - 1);
    });
  }

  asio_rdma::CallSocket client_;
  asio_rdma::CallSocket server_;
  std::vector<char> head_;
};

template <Style style, class Socket>
void play_both_ends(Context& context, Socket& client, Socket& server, const Settings& settings) {
  asio_rdma::set_polling(context, asio_rdma::Polling::busy());
  const auto measure = [&](auto begin) {
    report_mean_time("time", settings, [&](std::size_t count) {
      begin(count);
      context.resume();
    });
  };
  if constexpr (style == Style::calls) {
    Caller caller(client, server, settings.size);
    measure([&](std::size_t count) { caller.begin(count); });
  } else if constexpr (style == Style::run) {
    std::array flows{Flow(server, settings, true), Flow(client, settings, false)};
    measure([&](std::size_t count) {
      for (Flow& flow : flows) flow.begin(count);
    });
  } else {
    using Ours = Player<Socket, style == Style::non_blocking_sends>;
    std::array players{Ours(server, settings.size, true), Ours(client, settings.size, false)};
    measure([&](std::size_t count) {
      for (Ours& player : players) {
        if constexpr (style == Style::coroutines) {
          asio::co_spawn(context, player.play(count), rethrow);
        } else {
          player.begin(count);
        }
      }
    });
  }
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
    Work{"message-now", on_messages<Style::non_blocking_sends>,
         "The same, with non-blocking sends."},
    Work{"message-run", on_messages<Style::run>, "MessageSocket, one way, DEPTH at once."},
    Work{"call", on_messages<Style::calls>, "CallSocket, with callbacks."},
    Work{"stream", on_streams<Style::callbacks>, "Stream, with callbacks."},
    Work{"await-stream", on_streams<Style::coroutines>, "Stream, with co_await."},
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program(bench::works, argc, argv); }
