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
#include <utility>

#include "common/addresses.hpp"
#include "common/diagnostics.hpp"
#include "common/numbers.hpp"
#include "common/output.hpp"
#include "common/ticker.hpp"
#include "rdma_cat/blocking_file.hpp"
#include "rdma_cat/probe.hpp"
#include "rdma_cat/traffic_display.hpp"

namespace programs {
namespace {

class Relay {
 public:
  Relay(asio::io_context& context, const RelayOptions& options)
      : context_(context), options_(options) {}

  /// Whatever ends the program early, the peer must not take it for the end of the data.
  ~Relay() { stream_.abort(); }

  void run() {
    signals_.async_wait([this](error_code, int) {
      if (display_) return fail("interrupted, so the transfer is incomplete");
      if (!options_.keep_listening) return fail("interrupted");
      if (any_cut_off_) return fail("not every transfer was complete");
      context_.stop();
    });
    options_.listen ? listen() : connect();
    context_.run();
    if (failure_) throw std::runtime_error(*failure_);
  }

 private:
  void listen() {
    acceptor_.emplace(context_,
                      listening_endpoint(context_.get_executor(), options_.host, options_.port),
                      options_.stream);
    print_note("listening on " + format_endpoint(acceptor_->local_endpoint()));
    accept();
  }

  void accept() {
    acceptor_->async_accept(stream_, [this](error_code error) {
      if (!options_.keep_listening) acceptor_->close();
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
    if (options_.verbose) say("connected to " + format_endpoint(stream_.remote_endpoint()));
    say_transport(stream_, options_);
    display_.emplace(options_.trace == TraceStyle::off);
    ticker_.emplace(context_, std::chrono::seconds(1), [this] { display_->tick(); });
    sending_ = receiving_ = true;
    wants_input_ = true;
    restart_idle_timer();
    read_input();
    receive();
  }

  void restart_idle_timer() {
    if (!options_.idle_timeout) return;
    idle_timer_.expires_after(*options_.idle_timeout);
    idle_timer_.async_wait([this](error_code error) {
      if (error || !display_ || idle_timer_.expiry() > std::chrono::steady_clock::now()) return;
      give_up("no byte has moved for " + format_seconds(*options_.idle_timeout) + " (-w)");
    });
  }

  // A blocked read cannot be taken back, so one that began for an earlier peer serves this one.
  void read_input() {
    if (unsent_input_) return send(*std::exchange(unsent_input_, std::nullopt));
    if (std::exchange(awaits_input_, true)) return;
    input_.read_some([this](error_code error, std::size_t size) {
      if (error) return fail("cannot read standard input: " + error.message());
      awaits_input_ = false;
      unsent_input_ = size;
      if (sending_) read_input();
    });
  }

  void send(std::size_t size) {
    amid_input_ = size != 0 && !input_is_terminal_;
    if (size == 0) {
      error_code error;
      stream_.shutdown(asio_rdma::Stream::shutdown_send, error);
      return end_sending(error);
    }
    asio::async_write(stream_, asio::buffer(input_.buffer(), size),
                      [this](error_code error, std::size_t sent) {
                        display_->count_sent(sent);
                        if (error || !wants_input_) return end_sending(error);
                        restart_idle_timer();
                        read_input();
                      });
  }

  // After a failure, what has arrived is still written out.
  void end_sending(error_code error) {
    if (error && !failure_) failure_ = cut_off(error);
    sending_ = false;
    close_if_done();
  }

  /// Ends the sending without waiting for more input. A write that is pending runs to its end.
  void forgo_input() {
    wants_input_ = false;
    if (sending_ && awaits_input_) end_sending({});
  }

  void receive() {
    stream_.async_read_some(output_.buffer(), [this](error_code error, std::size_t size) {
      if (error == asio::error::eof) return close_output();
      if (error) {
        give_up(cut_off(error));
        return end_receiving();
      }
      display_->count_received(size);
      restart_idle_timer();
      output_.write(size, [this](error_code result, std::size_t) {
        result ? fail_output(result) : receive();
      });
    });
  }

  // The next program of a pipeline may wait for the end before it lets our input end.
  void close_output() {
    if (options_.keep_listening) {
      // The next peer must not have to wait for someone to type Ctrl-D.
      if (input_is_terminal_) forgo_input();
      return end_receiving();
    }
    output_.close([this](error_code error, std::size_t) {
      if (error) return fail_output(error);
      if (sending_ && input_is_terminal_)
        say("the peer has finished sending; Ctrl-D ends this side");
      end_receiving();
    });
  }

  void end_receiving() {
    receiving_ = false;
    close_if_done();
  }

  void close_if_done() {
    if (sending_ || receiving_) return;
    if (failure_) return end_transfer();
    stream_.async_close([this](error_code error) {
      if (error && !failure_) failure_ = cut_off(error);
      end_transfer();
    });
  }

  /// Fails this peer's transfer. With `-k` its pending operations must end before the next begins.
  void give_up(const std::string& reason) {
    if (!options_.keep_listening) return fail(reason);
    if (!failure_) failure_ = reason;
    stream_.abort();
    forgo_input();
  }

  void end_transfer() {
    // The next peer would take the rest of the input for the whole.
    if (!options_.keep_listening || amid_input_) return context_.stop();
    stream_.abort();
    ticker_.reset();
    display_.reset();
    if (failure_) {
      say(*std::exchange(failure_, std::nullopt));
      any_cut_off_ = true;
    }
    accept();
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
  asio::steady_timer idle_timer_{context_};
  const bool input_is_terminal_ = isatty(STDIN_FILENO) == 1;
  BlockingFile input_{context_, STDIN_FILENO};
  BlockingFile output_{context_, STDOUT_FILENO};
  std::optional<asio_rdma::StreamAcceptor> acceptor_;
  asio_rdma::Stream stream_{context_, options_.stream};
  std::optional<TrafficDisplay> display_;  ///< While a stream is up.
  std::optional<Ticker> ticker_;
  std::optional<std::size_t> unsent_input_;  ///< In the input's buffer; 0 is the end of the input.
  bool awaits_input_ = false;
  bool amid_input_ = false;  ///< A part of a file or a pipe has been sent, but not its end.
  bool wants_input_ = false;
  bool sending_ = false;
  bool receiving_ = false;
  bool any_cut_off_ = false;
  std::optional<std::string> failure_;  ///< The first of this transfer.
};

}  // namespace

void relay(const RelayOptions& options) {
  // The next descriptor to be opened would take its number, and be taken for it.
  if (fcntl(STDIN_FILENO, F_GETFD) < 0 || fcntl(STDOUT_FILENO, F_GETFD) < 0) {
    throw std::runtime_error("standard input or output is closed; use /dev/null for none");
  }
  asio::io_context context;
  start_trace(context, options.trace);
  options.connect_only ? probe(context, options) : Relay(context, options).run();
}

}  // namespace programs
