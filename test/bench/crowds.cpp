// Many connections at once.

#include <algorithm>
#include <functional>
#include <vector>

#include "link.hpp"
#include "ping_pong.hpp"
#include "process_usage.hpp"
#include "works.hpp"

namespace bench {
namespace {

class Crowd {
 public:
  Crowd(Context& context, const Settings& settings) : context_(context), settings_(settings) {
    members_.reserve(settings.connections);
  }

  /// Begins to accept them all, and calls `welcome` with each.
  void accept(asio_rdma::Acceptor& acceptor, std::function<void(Connection&)> welcome) {
    acceptor.async_accept([this, &acceptor, welcome](error_code error, Connection connection) {
      Connection& member = admit(error, std::move(connection));
      if (!is_complete()) accept(acceptor, welcome);
      welcome(member);
    });
  }

  /// Returns once all are connected.
  void connect(asio_rdma::Connector& connector) {
    while (begun_ < std::min(connects_at_once, settings_.connections)) connect_next(connector);
    context_.resume();
  }

  [[nodiscard]] bool is_complete() const { return members_.size() == settings_.connections; }
  [[nodiscard]] std::vector<Connection>& members() { return members_; }

 private:
  // A listener turns away requests beyond its backlog.
  static constexpr std::size_t connects_at_once = 100;

  void connect_next(asio_rdma::Connector& connector) {
    ++begun_;
    connector.async_connect(settings_.server,
                            [this, &connector](error_code error, Connection connection) {
                              admit(error, std::move(connection));
                              if (begun_ < settings_.connections) connect_next(connector);
                            });
  }

  Connection& admit(const error_code& error, Connection connection) {
    check_made(error, connection);
    return members_.emplace_back(std::move(connection));
  }

  Context& context_;
  const Settings& settings_;
  std::vector<Connection> members_;
  std::size_t begun_ = 0;
};

auto close_afterwards(Connection& connection) {
  return [&connection](error_code error) {
    check(error);
    connection.close();
  };
}

/// An idle connection in a real program waits for a message, and that takes memory too.
void wait_idly(Connection& connection) {
  connection.async_receive_message([](error_code error, asio_rdma::Message) {
    check(error == asio::error::eof, "an idle connection failed, or got a message");
  });
}

struct Footprint {
  void report_growth(std::size_t connections) const {
    report("memory", resident_bytes() - memory, connections);
    report("descriptors", open_descriptors() - descriptors);
  }

  double descriptors = open_descriptors();
  double memory = resident_bytes();
};

asio_rdma::ConnectionOptions sharing_options(const Settings& settings) {
  auto options = options_for(settings);
  options.shared_receive_queue = true;
  return options;
}

void serve_idle_crowd(Context& context, const Settings& settings) {
  asio_rdma::Acceptor acceptor(context, settings.server, sharing_options(settings));
  Connection busy = accept_one(context, acceptor);
  PingPong game(context, busy, settings.size);
  game.answer();

  const Footprint alone;
  Crowd crowd(context, settings);
  crowd.accept(acceptor, [&](Connection& connection) {
    wait_idly(connection);
    if (crowd.is_complete()) alone.report_growth(settings.connections);
  });
  context.resume();
}

void join_idle_crowd(Context& context, const Settings& settings) {
  asio_rdma::Connector connector(context, sharing_options(settings));
  Connection busy = connect_one(context, connector, settings);
  PingPong game(context, busy, settings.size);
  const auto repeat = [&](std::size_t count) { game.repeat(count); };
  report_mean_time("time-alone", settings, repeat);

  const Footprint alone;
  Crowd crowd(context, settings);
  crowd.connect(connector);
  for (Connection& connection : crowd.members()) wait_idly(connection);
  alone.report_growth(settings.connections);

  report_mean_time("time", settings, repeat);
  disconnect(context, busy);
}

}  // namespace

void set_up_connections(const Settings& settings) {
  Context context(settings);
  Crowd crowd(context, settings);
  if (settings.is_server) {
    asio_rdma::Acceptor acceptor(context, settings.server, options_for(settings));
    crowd.accept(acceptor, [](Connection& connection) {
      connection.async_wait_disconnect(close_afterwards(connection));
    });
    return context.resume();
  }

  // cmtime, too, loads the drivers before its clock starts.
  check(!asio_rdma::devices().empty(), "no RDMA device");
  asio_rdma::Connector connector(context, options_for(settings));
  const double memory_before = resident_bytes();
  double time = nanoseconds_of([&] { crowd.connect(connector); });
  const double memory = resident_bytes() - memory_before;
  time += nanoseconds_of([&] {
    for (Connection& member : crowd.members()) member.async_disconnect(close_afterwards(member));
    context.resume();
  });
  report("time", time, settings.connections);
  report("memory", memory, settings.connections);
}

void idle_connections(const Settings& settings) {
  Context context(settings);
  settings.is_server ? serve_idle_crowd(context, settings) : join_idle_crowd(context, settings);
}

}  // namespace bench
