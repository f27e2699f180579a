#include "rdma_cat/probe.hpp"

#include <asio_rdma/message_socket.hpp>
#include <asio_rdma/notices.hpp>
#include <asio_rdma/stream.hpp>
#include <boost/asio/signal_set.hpp>
#include <csignal>
#include <optional>

#include "common/addresses.hpp"
#include "common/diagnostics.hpp"
#include "common/output.hpp"

namespace programs {

void probe(asio::io_context& context, const RelayOptions& options) {
  // The first attempt may fall back only because it is of the wrong kind.
  asio_rdma::silence_notices();
  asio::signal_set signals(context, SIGINT, SIGTERM);
  signals.async_wait([](error_code error, int) {
    if (!error) throw std::runtime_error("interrupted");
  });
  const auto await = [&](auto start) {
    std::optional<error_code> result;
    start([&](error_code error) { result = error; });
    while (!result) context.run_one();
    return *result;
  };
  const std::string port = std::to_string(options.port);
  const auto connect = [&](asio_rdma::BasicSocket& socket) {
    return await([&](auto handler) { socket.async_connect(options.host, port, handler); });
  };

  asio_rdma::Stream stream(context, options.stream);
  asio_rdma::MessageSocket messages(context, {.connect_timeout = options.stream.connect_timeout,
                                              .fallback = options.stream.fallback});
  const error_code error = connect(stream);
  // After a fallback the error is TCP's, so any refusal may stand for a rejection.
  const bool may_be_rejected = error == std::errc::connection_refused ||
                               stream.fallback_reason() == asio_rdma::error::rejected;
  const bool takes_messages = may_be_rejected && !connect(messages) && messages.uses_rdma();
  if (error && !takes_messages) {
    throw std::runtime_error("cannot connect to " + options.host + " port " + port + ": " +
                             explain(error, stream));
  }
  asio_rdma::BasicSocket& socket =
      takes_messages ? static_cast<asio_rdma::BasicSocket&>(messages) : stream;
  say("connected to " + format_endpoint(socket.remote_endpoint()) +
      (takes_messages ? ", a MessageSocket service" : ""));
  say_transport(socket, options);
  await([&](auto handler) { socket.async_close(handler); });
}

// ASIO_RDMA_TRANSPORT may have changed the policy, so TCP is told of in any case.
void say_transport(const asio_rdma::BasicSocket& socket, const RelayOptions& options) {
  if (!socket.uses_rdma()) {
    const error_code reason = socket.fallback_reason();
    say(reason == asio_rdma::error::tcp_by_policy ? "using TCP" : "using TCP: " + reason.message());
  } else if (options.stream.fallback.policy != asio_rdma::TransportPolicy::rdma_only) {
    say("using RDMA, on " + socket.device().name());
  }
}

}  // namespace programs
