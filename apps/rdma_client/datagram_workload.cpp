#include "rdma_client/datagram_workload.hpp"

#include <algorithm>

#include "common/diagnostics.hpp"
#include "rdma_client/verification.hpp"

namespace programs {

DatagramWorkload::DatagramWorkload(Link& link, Meter& meter, const ClientOptions& options)
    : link_(link),
      request_(link.request),
      meter_(meter),
      sends_left_(options.count.value_or(UINT64_MAX)),
      socket_(link.connection.get_executor(), {link.connection.local_endpoint().address(), 0},
              {.send_depth = request_.depth,
               .receive_depth = options.receive_depth.value_or(request_.datagram_receives()),
               .resolve_timeout = options.connection_options(request_).connect_timeout}),
      ticker_(link.connection.get_executor()) {
  require_datagram_fits(request_.size, max_size());
  memory_ =
      asio_rdma::MemoryRegion::allocate(link.connection.device().default_domain(),
                                        std::max<std::uint64_t>(request_.depth * request_.size, 1));
  for (std::uint64_t index = 0; index < request_.depth; ++index) {
    free_buffers_.push_back(asio::buffer(memory_.buffer() + index * request_.size, request_.size));
  }
}

std::uint64_t DatagramWorkload::max_size() const {
  return std::min<std::uint64_t>(socket_.max_message_size(), link_.grant.max_datagram_size);
}

void DatagramWorkload::resolve(std::function<void()> on_end) {
  socket_.async_resolve(
      {link_.connection.remote_endpoint().address(), link_.grant.datagram_port},
      [this, on_end = std::move(on_end)](error_code error, asio_rdma::DatagramPeer server) {
        if (error) {
          throw std::runtime_error("cannot find the server's datagram socket: " +
                                   explain(error, socket_));
        }
        server_ = std::move(server);
        on_end();
      });
}

void DatagramWorkload::start(std::function<void()> on_end) {
  on_end_ = std::move(on_end);
  watch_server();
  await_echo();
  await_tick();
  send();  // One at least, however short the duration.
  advance(Clock::now());
}

void DatagramWorkload::advance(Clock::time_point now) {
  if (!meter_.has_time_left(now)) sends_left_ = 0;
  while (sends_left_ != 0 && ledger_.awaited() < request_.depth && !free_buffers_.empty()) send();
  if (sends_left_ == 0 && ledger_.is_settled()) end();
}

void DatagramWorkload::send() {
  const asio::mutable_buffer buffer = free_buffers_.back();
  free_buffers_.pop_back();
  const std::uint32_t number = ledger_.next_number();
  if (request_.verify) pattern_of(number).fill(bytes_of(buffer));
  glimpses_.before.take(bytes_of(buffer));

  --sends_left_;
  ledger_.record_send(Clock::now());
  ++pending_handlers_;
  socket_.async_send_to(buffer, server_, asio_rdma::PostOptions{.immediate = number},
                        [this, buffer](error_code error, std::size_t) {
                          if (!goes_on()) return;
                          if (error) fail(error);
                          free_buffers_.push_back(buffer);
                          if (ledger_.awaited() < request_.depth) advance(Clock::now());
                        });
}

void DatagramWorkload::await_echo() {
  ++pending_handlers_;
  socket_.async_receive_message([this](error_code error, asio_rdma::Datagram echo) {
    if (!goes_on()) return;
    if (error) fail(error);
    const Clock::time_point now = Clock::now();
    take_echo(echo, now);
    echo = {};  // The next echo may need the buffer.
    await_echo();
    advance(now);
  });
}

void DatagramWorkload::take_echo(const asio_rdma::Datagram& echo, Clock::time_point now) {
  const std::optional<std::uint32_t> number = echo.immediate();
  if (!number) return;
  const std::optional<Ledger::Echo> entry = ledger_.record_echo(*number, now);
  if (!entry) return;

  meter_.time_round_trip(entry->sent, now);
  glimpses_.after.take(bytes_of(echo.data()));
  Verification(request_, *number - first_number_)
      .check_echo(pattern_of(*number), bytes_of(echo.data()));
  meter_.count_operation();
  if (entry->was_lost) meter_.take_back_loss();
}

void DatagramWorkload::await_tick() {
  ++pending_handlers_;
  ticker_.expires_after(Ledger::least_patience);
  ticker_.async_wait([this](error_code) {
    if (!goes_on()) return;
    const Clock::time_point now = Clock::now();
    meter_.count_losses(ledger_.write_off(now));
    await_tick();
    advance(now);
  });
}

// Without this, a server that has died would look like a link that loses everything.
void DatagramWorkload::watch_server() {
  ++pending_handlers_;
  link_.connection.async_wait_disconnect([this](error_code error) {
    if (!goes_on()) return;
    throw std::runtime_error("send failed: " +
                             explain(error ? error : asio::error::eof, link_.connection));
  });
}

void DatagramWorkload::end() {
  is_ending_ = true;
  socket_.close();
  ticker_.cancel();
  link_.connection.cancel();
}

// Every handler begins with this, so that the end is reported only when none refers to `this`.
bool DatagramWorkload::goes_on() {
  --pending_handlers_;
  if (is_ending_ && pending_handlers_ == 0) on_end_();
  return !is_ending_;
}

Pattern DatagramWorkload::pattern_of(std::uint32_t number) const {
  return Pattern(request_.seed).for_iteration(number);
}

void DatagramWorkload::fail(error_code error) const {
  throw std::runtime_error("send failed: " + explain(error, socket_));
}

}  // namespace programs
