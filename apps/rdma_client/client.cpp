#include "rdma_client/client.hpp"

#include <algorithm>
#include <deque>

#include "common/numbers.hpp"
#include "common/output.hpp"
#include "rdma_client/datagram_workload.hpp"
#include "rdma_client/dialer.hpp"
#include "rdma_client/event_loop.hpp"
#include "rdma_client/large_message.hpp"
#include "rdma_client/plain_exchange.hpp"
#include "rdma_client/port_counters.hpp"
#include "rdma_client/progress.hpp"
#include "rdma_client/report.hpp"
#include "rdma_client/workload.hpp"

namespace programs {
namespace {

/// More at once could overflow a listener's backlog, where RoCE drops requests silently.
constexpr std::uint64_t max_handshakes = 32;

/// No server could help then, so none is asked.
void refuse_datagrams_on_iwarp() {
  const std::vector<asio_rdma::Device> devices = asio_rdma::devices();
  const auto is_iwarp = [](const asio_rdma::Device& device) {
    return device.transport() == asio_rdma::Transport::iwarp;
  };
  if (!devices.empty() && std::all_of(devices.begin(), devices.end(), is_iwarp)) {
    throw std::runtime_error("iWARP, the only transport here, has no datagrams; use -T rc");
  }
}

void show_queues(const asio_rdma::ConnectionLimits& limits) {
  say("send depth " + std::to_string(limits.send_depth) + ", receive depth " +
      std::to_string(limits.receive_depth) + ", inline size " +
      std::to_string(limits.max_inline_size) + ", segments " + std::to_string(limits.max_segments));
}

void show_buffer(const Glimpses& glimpses) {
  if (const auto& text = glimpses.before.text()) say("before: " + *text);
  if (const auto& text = glimpses.after.text()) say("after:  " + *text);
}

class Client {
 public:
  explicit Client(const ClientOptions& options)
      : options_(options), dialer_(loop_.context(), options) {
    asio_rdma::set_polling(loop_.context(), options.polling);
    start_trace(loop_.context(), options.trace);
  }

  void run() {
    if (options_.datagrams) refuse_datagrams_on_iwarp();
    try {
      for (std::size_t index = 0; !is_last_size_; ++index) {
        result_ = {options_.request_for(options_.sizes[index]), options_.connections,
                   options_.bidirectional};
        is_last_size_ = index + 1 == options_.sizes.size();
        // One alone at first, since a server that is not ours may take no second.
        open_links(1);
        if (index == 0) introduce(links_.front().connection);
        result_.device = links_.front().connection.device().name();
        port_counters_.emplace(links_.front().connection);
        if (!links_.front().is_ours) return exchange_with_stranger();
        measure();
        report();
      }
      if (options_.tries_large_message) try_large_message(loop_, dialer_, options_, port_);
    } catch (const Interrupted&) {
      if (result_.meter.operations() != 0) report();
      if (!reported_) throw;
      say("interrupted");
    }
  }

 private:
  void introduce(const asio_rdma::Connection& connection) {
    const asio_rdma::Device device = connection.device();
    port_ = device.ports().at(port_number(connection) - 1);
    say("connected to " + format_endpoint(connection.remote_endpoint()) + " through " +
        device.name() + " (" + std::string(to_string(device.transport())) +
        (device.is_emulated() ? ", emulated)" : ")"));
  }

  void open_links(std::uint64_t count) {
    if (count == 0) return;
    dials_left_ = count;
    for (std::uint64_t task = 0; task < std::min(count, max_handshakes); ++task) open_next_link();
    loop_.run(count);
  }

  void open_next_link() {
    --dials_left_;
    const bool is_last_link = dials_left_ == 0 && (!links_.empty() || options_.connections == 1);
    Request request = result_.request;
    request.more_follow = !is_last_size_ || !is_last_link || options_.tries_large_message ||
                          options_.operation == Operation::connect;
    // Every second connection of a bidirectional test moves its data the other way.
    if (options_.bidirectional && request.operation != Operation::send && dials_++ % 2 == 1) {
      request.operation = request.operation == Operation::read ? Operation::write : Operation::read;
    }
    dialer_.dial(request, [this](Link link) {
      links_.push_back(std::move(link));
      if (dials_left_ != 0) open_next_link();
      loop_.end_task();
    });
  }

  static void disconnect(Link& link, std::function<void()> then) {
    link.connection.async_disconnect([&link, then = std::move(then)](error_code error) {
      // Another server may leave as soon as it has answered, and its answer is proof enough.
      if (error && (link.is_ours || error != asio_rdma::error::delivery_unknown)) {
        throw std::runtime_error("cannot disconnect: " + explain(error, link.connection));
      }
      then();
    });
  }

  void close_links() {
    for (Link& link : links_) disconnect(link, [this] { loop_.end_task(); });
    loop_.run(links_.size());
    workloads_.clear();
    datagram_workloads_.clear();
    links_.clear();
  }

  void run_timed(std::size_t tasks) {
    Progress progress(loop_.context(), options_, result_);
    const auto stop = [&] {
      // The wait for datagrams that never come is no part of the test.
      result_.meter.stop(result_.request.datagrams);
      progress.finish();
    };
    try {
      loop_.run(tasks);
    } catch (const Interrupted&) {
      stop();
      throw;
    }
    stop();
  }

  void measure() {
    if (options_.operation == Operation::connect) return measure_connects();
    open_links(options_.connections - 1);
    settle_depth();
    options_.datagrams ? measure_datagrams() : measure_transfers();
    close_links();
  }

  void settle_depth() {
    for (const Link& link : links_) {
      result_.request.depth = std::min(result_.request.depth, link.request.depth);
    }
    if (result_.request.depth < options_.depth) {
      say("at " + format_size(result_.request.size) + " the depth is lowered to " +
          std::to_string(result_.request.depth) + ", to fit memory and the devices' queues");
    }
  }

  template <class Workloads>
  void run_workloads(Workloads& workloads) {
    result_.meter.start(options_.duration);
    for (auto& workload : workloads) workload.start([this] { loop_.end_task(); });
    run_timed(workloads.size());
    if (options_.verbose) show_buffer(workloads.front().glimpses());
  }

  void measure_transfers() {
    if (options_.verbose) show_queues(links_.front().connection.limits());
    for (Link& link : links_) {
      workloads_.emplace_back(link, result_.meter, options_.count.value_or(UINT64_MAX));
    }
    run_workloads(workloads_);
  }

  void measure_datagrams() {
    for (Link& link : links_) datagram_workloads_.emplace_back(link, result_.meter, options_);
    for (DatagramWorkload& workload : datagram_workloads_) {
      workload.resolve([this] { loop_.end_task(); });
    }
    loop_.run(datagram_workloads_.size());

    const std::uint64_t mtu = datagram_workloads_.front().max_size();
    if (!reported_) say("sending datagrams; the MTU is " + format_size(mtu));
    if (options_.is_sweep && 2 * result_.request.size > mtu) is_last_size_ = true;
    run_workloads(datagram_workloads_);
    require_an_echo(result_.meter);
  }

  void measure_connects() {
    close_links();
    dials_left_ = options_.count ? *options_.count * options_.connections : UINT64_MAX;
    links_.resize(std::min(options_.connections, max_handshakes));
    result_.meter.start(options_.duration);
    for (Link& place : links_) connect_and_leave(place);
    run_timed(links_.size());
    links_.clear();
  }

  void connect_and_leave(Link& place) {
    if (dials_left_ == 0 || !result_.meter.has_time_left()) return loop_.end_task();
    Request request = result_.request;
    // Handshakes that overlap may reach the server in any order, so none of them is the last.
    request.more_follow = --dials_left_ != 0 || options_.connections > 1;
    dialer_.dial(request, [this, &place, begun = Clock::now()](Link link) {
      result_.meter.time_round_trip(begun);
      place = std::move(link);
      disconnect(place, [this, &place] {
        result_.meter.count_operation();
        connect_and_leave(place);
      });
    });
  }

  void exchange_with_stranger() {
    say("the server is not asio_rdma's: making the one 16-byte exchange of rdma-core's "
        "rdma_server");
    result_.request = {.verify = true, .size = plain_exchange_size};
    result_.connections = 1;
    result_.bidirectional = false;
    result_.meter.start({});
    start_plain_exchange(links_.front().connection, result_.meter, [this] { loop_.end_task(); });
    run_timed(1);
    if (options_.datagrams) throw std::runtime_error("-T ud needs asio_rdma's rdma_server");
    if (options_.operation != Operation::send && options_.operation != Operation::connect) {
      throw std::runtime_error(to_string(options_.operation) + " needs asio_rdma's rdma_server");
    }
    report();
  }

  void report() {
    result_.counters = port_counters_->gains();
    if (options_.json) {
      print_result(to_json(result_));
    } else {
      // Lines of intervals would part a row from its heading.
      if (!reported_ || options_.interval) print_result(table_heading(result_));
      print_result(table_row(result_));
      for (const std::string& note : table_notes(result_, options_.verbose)) say(note);
    }
    reported_ = true;
    result_.meter = {};  // An interruption must not report this test again.
  }

  const ClientOptions& options_;
  EventLoop loop_;
  Dialer dialer_;
  Result result_;
  asio_rdma::Port port_;
  std::optional<PortCounters> port_counters_;
  std::deque<Link> links_;
  std::deque<Workload> workloads_;
  std::deque<DatagramWorkload> datagram_workloads_;
  std::uint64_t dials_ = 0;
  std::uint64_t dials_left_ = 0;
  bool is_last_size_ = false;
  bool reported_ = false;
};

}  // namespace

void run_tests(const ClientOptions& options) { Client(options).run(); }

}  // namespace programs
