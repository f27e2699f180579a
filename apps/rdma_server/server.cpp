#include "rdma_server/server.hpp"

#include <sys/resource.h>

#include <asio_rdma/acceptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/json/value.hpp>
#include <list>

#include "common/addresses.hpp"
#include "common/answer.hpp"
#include "common/diagnostics.hpp"
#include "common/escape.hpp"
#include "common/numbers.hpp"
#include "common/output.hpp"
#include "common/wire.hpp"
#include "rdma_server/contexts.hpp"
#include "rdma_server/log.hpp"
#include "rdma_server/session.hpp"

namespace programs {
namespace {

/// How long `--once` waits for a connection that its client announced, in case that has died.
constexpr std::chrono::seconds patience_for_more{3};

asio_rdma::Endpoint find_endpoint(asio::io_context& context, const ServerOptions& options) {
  if (options.device) return {address_of_device(*options.device, Family::ipv4), options.port};
  return listening_endpoint(context.get_executor(), options.address, options.port);
}

/// The library's own account is too long for a rejection.
std::string short_reason(error_code error, const Request& request) {
  rlimit limit{};
  if (error != asio_rdma::error::locked_memory_limit || getrlimit(RLIMIT_MEMLOCK, &limit) != 0) {
    return error.message();
  }
  return "this test needs " + format_size(needs_of(request).memory()) +
         " more, but the server's locked-memory limit is " + format_size(limit.rlim_cur) +
         "; raise ulimit -l there";
}

class Server {
 public:
  Server(Contexts& contexts, const ServerOptions& options)
      : contexts_(contexts),
        context_(contexts.first()),
        options_(options),
        signals_(context_, SIGINT, SIGTERM),
        last_call_(context_),
        log_(options.log),
        budget_(options.caps),
        acceptor_(context_, find_endpoint(context_, options)) {}

  void run() {
    signals_.async_wait([this](error_code, int) { context_.stop(); });
    await_client();
    announce();
    contexts_.run();
    log_.report_omissions();
    if (options_.once && failed_) throw std::runtime_error("the client was not served to its end");
  }

 private:
  void announce() {
    const asio_rdma::Endpoint local = acceptor_.local_endpoint();
    const std::string message = "listening on " + format_endpoint(local);
    if (options_.log != LogStyle::json) return print_result(message);
    log_.note("listening", message,
              {{"address", local.address().to_string()}, {"port", local.port()}});
  }

  void await_client() {
    acceptor_.async_next_request([this](error_code error, asio_rdma::ConnectRequest client) {
      error ? log_failed_wait(explain(error, client), client.remote_endpoint()) : answer(client);
      await_client();
    });
  }

  void log_failed_wait(const std::string& reason, const asio_rdma::Endpoint& client) {
    if (!acceptor_.is_open()) throw std::runtime_error("cannot go on listening: " + reason);
    if (client.port() == 0) return log_.warn("unreachable", reason, {{"reason", reason}});
    const std::string peer = format_endpoint(client);
    log_.warn("refused", "refused " + peer + ": " + reason, {{"client", peer}, {"reason", reason}});
  }

  void answer(asio_rdma::ConnectRequest& client) {
    const std::string_view data = client.private_data().view();
    Request request = options_.echo;
    try {
      if (has_magic(data)) request = decode_request(data);
      sessions_.emplace_front(client, request, budget_, contexts_.next().get_executor());
    } catch (const boost::system::system_error& error) {
      return refuse(client, short_reason(error.code(), request), error.what());
    } catch (const std::exception& error) {
      return refuse(client, error.what(), error.what());
    }
    last_call_.cancel();
    more_follow_ = more_follow_ && request.more_follow;
    log_arrival(client, sessions_.front().request());
    sessions_.front().accept(
        client, [this, session = sessions_.begin(), peer = client.remote_endpoint(),
                 begun = std::chrono::steady_clock::now()](const std::string& failure) {
          sessions_.erase(session);
          log_end(format_endpoint(peer), std::chrono::steady_clock::now() - begun, failure);
          failed_ = failed_ || !failure.empty();
          if (options_.once && sessions_.empty()) stop_unless_more_follow();
        });
  }

  void log_arrival(const asio_rdma::ConnectRequest& client, const Request& request) {
    if (options_.log == LogStyle::failures) return;
    const std::string peer = format_endpoint(client.remote_endpoint());
    const std::string device = escape(client.device().name());
    const std::string operation =
        has_magic(client.private_data().view()) ? to_string(request.operation) : "echo";
    log_.note("accepted",
              "accepted " + peer + " on " + device + ": " + operation +
                  (request.datagrams ? " of datagrams, " : ", ") + format_size(request.size) +
                  ", depth " + std::to_string(request.depth),
              {{"client", peer},
               {"device", device},
               {"operation", operation},
               {"transport", request.datagrams ? "ud" : "rc"},
               {"size", request.size},
               {"depth", request.depth}});
  }

  void log_end(const std::string& peer, std::chrono::duration<double> time,
               const std::string& failure) {
    if (failure.empty()) {
      log_.note("left", peer + " left after " + format_seconds(time),
                {{"client", peer}, {"seconds", time.count()}});
    } else {
      log_.warn("failed", peer + ": " + failure,
                {{"client", peer}, {"seconds", time.count()}, {"reason", failure}});
    }
  }

  void refuse(asio_rdma::ConnectRequest& client, const std::string& told,
              const std::string& logged) {
    const std::string peer = format_endpoint(client.remote_endpoint());
    log_.warn("refused", "refused " + peer + ": " + logged, {{"client", peer}, {"reason", logged}});
    error_code ignored;  // Dropping the request turns the client away in any case.
    client.reject(encode_refusal(told), ignored);
  }

  void stop_unless_more_follow() {
    last_call_.expires_after(more_follow_ ? patience_for_more : std::chrono::seconds(0));
    last_call_.async_wait([this](error_code error) {
      if (!error && sessions_.empty()) context_.stop();
    });
  }

  Contexts& contexts_;
  /// All but the serving of a connection happens here.
  asio::io_context& context_;
  const ServerOptions& options_;
  asio::signal_set signals_;
  asio::steady_timer last_call_;
  Log log_;
  Budget budget_;
  std::list<Session> sessions_;
  asio_rdma::Acceptor acceptor_;
  bool more_follow_ = true;
  bool failed_ = false;
};

}  // namespace

void serve(const ServerOptions& options) {
  Contexts contexts(options.threads);
  for (asio::io_context& context : contexts.all()) {
    asio_rdma::set_polling(context, options.polling);
    start_trace(context, options.trace);
  }
  // Its destructor closes every connection. No context runs again, so no handler dangles.
  Server(contexts, options).run();
}

}  // namespace programs
