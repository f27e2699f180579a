#include "rdma_client/client.hpp"

#include <algorithm>
#include <deque>

#include "common/numbers.hpp"
#include "rdma_client/dialer.hpp"
#include "rdma_client/event_loop.hpp"
#include "rdma_client/plain_exchange.hpp"
#include "rdma_client/progress.hpp"
#include "rdma_client/report.hpp"
#include "rdma_client/workload.hpp"

namespace programs {
namespace {

/// More at once could overflow a listener's backlog, where RoCE drops requests silently.
constexpr std::uint64_t max_handshakes = 32;

class Client {
 public:
  explicit Client(const ClientOptions& options)
      : options_(options), dialer_(loop_.context(), options) {
    if (options.trace) trace_to_standard_error(loop_.context());
  }

  void run() {
    try {
      for (std::size_t index = 0; index < options_.sizes.size(); ++index) {
        result_ = {options_.request_for(options_.sizes[index]), options_.connections, {}, {}};
        is_last_size_ = index + 1 == options_.sizes.size();
        // One alone at first, since a server that is not ours may take no second.
        open_links(1);
        if (index == 0) introduce(links_.front().connection);
        result_.device = links_.front().connection.device().name();
        if (!links_.front().is_ours) return exchange_with_stranger();
        options_.operation == Operation::connect ? measure_connects() : measure_transfers();
        report();
      }
    } catch (const Interrupted&) {
      if (result_.meter.operations() != 0) report();
      if (!reported_) throw;
      say("interrupted");
    }
  }

 private:
  static void introduce(const asio_rdma::Connection& connection) {
    const asio_rdma::Device device = connection.device();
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
    request.more_follow =
        !is_last_size_ || !is_last_link || options_.operation == Operation::connect;
    dialer_.dial(request, [this](Link link) {
      links_.push_back(std::move(link));
      if (dials_left_ != 0) open_next_link();
      loop_.end_task();
    });
  }

  static void disconnect(asio_rdma::Connection& connection, std::function<void()> then) {
    connection.async_disconnect([&connection, then = std::move(then)](error_code error) {
      if (error) throw std::runtime_error("cannot disconnect: " + explain(error, connection));
      then();
    });
  }

  void close_links() {
    for (Link& link : links_) disconnect(link.connection, [this] { loop_.end_task(); });
    loop_.run(links_.size());
    workloads_.clear();
    links_.clear();
  }

  void run_timed(std::size_t tasks) {
    Progress progress(options_, result_);
    loop_.run(tasks, [&progress] { progress.tick(); });
    result_.meter.stop();
  }

  void measure_transfers() {
    open_links(options_.connections - 1);
    for (Link& link : links_) {
      result_.request.depth = std::min(result_.request.depth, link.request.depth);
      workloads_.emplace_back(link, result_.meter, options_.count.value_or(UINT64_MAX));
    }
    if (result_.request.depth < options_.depth) {
      say("at " + format_size(result_.request.size) + " the depth is lowered to " +
          std::to_string(result_.request.depth) + ", to fit memory and the devices' queues");
    }
    result_.meter.start(options_.duration);
    for (Workload& workload : workloads_) workload.start([this] { loop_.end_task(); });
    run_timed(workloads_.size());
    close_links();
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
      disconnect(place.connection, [this, &place] {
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
    result_.meter.start({});
    start_plain_exchange(links_.front().connection, result_.meter, [this] { loop_.end_task(); });
    run_timed(1);
    report();
    if (options_.operation != Operation::send && options_.operation != Operation::connect) {
      throw std::runtime_error(to_string(options_.operation) + " needs asio_rdma's rdma_server");
    }
  }

  void report() {
    if (!options_.json && !reported_) print_result(table_heading());
    print_result(options_.json ? to_json(result_) : table_row(result_));
    reported_ = true;
  }

  const ClientOptions& options_;
  EventLoop loop_;
  Dialer dialer_;
  Result result_;
  std::deque<Link> links_;
  std::deque<Workload> workloads_;
  std::uint64_t dials_left_ = 0;
  bool is_last_size_ = false;
  bool reported_ = false;
};

}  // namespace

void run_tests(const ClientOptions& options) { Client(options).run(); }

}  // namespace programs
