#include "rdma_cat/relay.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <asio_rdma/stream.hpp>
#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/signal_set.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <csignal>
#include <optional>

#include "common/addresses.hpp"
#include "common/command_line.hpp"
#include "common/diagnostics.hpp"
#include "rdma_cat/blocking_file.hpp"
#include "rdma_cat/traffic_display.hpp"

namespace programs {
namespace {

// No limit, since the peer's reader may sleep for any time.
constexpr asio_rdma::StreamOptions stream_options{.linger = std::chrono::seconds(0)};

class Relay {
 public:
  Relay(asio::io_context& context, const RelayOptions& options)
      : context_(context), options_(options) {}

  /// Whatever ends the program early, the peer must not take it for the end of the data.
  ~Relay() { stream_.abort(); }

  void run() {
    signals_.async_wait([this](error_code, int) {
      fail(display_ ? "interrupted, so the transfer is incomplete" : "interrupted");
    });
    if (options_.listen) {
      accept();
    } else {
      connect();
    }
    context_.run();
    if (failure_) throw std::runtime_error(*failure_);
  }

 private:
  void accept() {
    acceptor_.emplace(context_, listening_endpoint(context_, options_.host, options_.port),
                      stream_options);
    print_note("listening on " + format_endpoint(acceptor_->local_endpoint()));
    acceptor_->async_accept(stream_, [this](error_code error) {
      acceptor_->close();
      if (error) return fail("cannot accept: " + explain(error, stream_));
      begin();
    });
  }

  void connect() {
    const std::string port = std::to_string(options_.port);
    stream_.async_connect(options_.host, port, [this, port](error_code error) {
      if (!error) return begin();
      fail("cannot connect to " + options_.host + " port " + port + ": " + explain(error, stream_));
    });
  }

  void begin() {
    display_.emplace(options_.trace == TraceStyle::off);
    tick();
    read_input();
    receive();
  }

  void tick() {
    timer_.expires_after(std::chrono::seconds(1));
    timer_.async_wait([this](error_code) {
      display_->tick();
      tick();
    });
  }

  void read_input() {
    input_.read_some([this](error_code error, std::size_t size) {
      if (error) return fail("cannot read standard input: " + error.message());
      if (size != 0) return send(size);
      stream_.shutdown(asio_rdma::Stream::shutdown_send, error);
      end_sending(error);
    });
  }

  void send(std::size_t size) {
    asio::async_write(stream_, asio::buffer(input_.buffer(), size),
                      [this](error_code error, std::size_t sent) {
                        display_->count_sent(sent);
                        if (error) return end_sending(error);
                        read_input();
                      });
  }

  // After a failure, what has arrived is still written out.
  void end_sending(error_code error) {
    if (error && !failure_) failure_ = cut_off(error);
    sending_ = false;
    close_if_done();
  }

  void receive() {
    stream_.async_read_some(output_.buffer(), [this](error_code error, std::size_t size) {
      if (error == asio::error::eof) return end_receiving();
      if (error) return fail(cut_off(error));
      display_->count_received(size);
      write_output(size);
    });
  }

  void write_output(std::size_t size) {
    output_.write(size, [this](error_code error, std::size_t) {
      if (error) return fail_output(error);
      receive();
    });
  }

  // The next program of a pipeline may wait for the end before it lets our input end.
  void end_receiving() {
    output_.close([this](error_code error, std::size_t) {
      if (error) return fail_output(error);
      receiving_ = false;
      if (sending_ && isatty(STDIN_FILENO) == 1) {
        display_->wipe();
        say("the peer has finished sending; Ctrl-D ends this side");
      }
      close_if_done();
    });
  }

  void close_if_done() {
    if (sending_ || receiving_) return;
    if (failure_) return context_.stop();
    stream_.async_close([this](error_code error) {
      if (error) return fail(cut_off(error));
      context_.stop();
    });
  }

  [[nodiscard]] std::string cut_off(error_code error) const {
    return "the transfer was cut off: " + explain(error, stream_);
  }

  void fail_output(error_code error) {
    fail("cannot write to standard output: " + error.message());
  }

  void fail(const std::string& reason) {
    if (!failure_) failure_ = reason;
    context_.stop();
  }

  asio::io_context& context_;
  const RelayOptions& options_;
  asio::signal_set signals_{context_, SIGINT, SIGTERM};
  asio::steady_timer timer_{context_};
  BlockingFile input_{context_, STDIN_FILENO};
  BlockingFile output_{context_, STDOUT_FILENO};
  std::optional<asio_rdma::StreamAcceptor> acceptor_;
  asio_rdma::Stream stream_{context_, stream_options};
  std::optional<TrafficDisplay> display_;  ///< From when the stream is up.
  bool sending_ = true;
  bool receiving_ = true;
  std::optional<std::string> failure_;  ///< The first.
};

}  // namespace

void relay(const RelayOptions& options) {
  // The next descriptor to be opened would take its number, and be taken for it.
  if (fcntl(STDIN_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0) {
    throw std::runtime_error("standard input or output is closed; use /dev/null for none");
  }
  asio::io_context context;
  start_trace(context, options.trace);
  Relay(context, options).run();
}

}  // namespace programs
