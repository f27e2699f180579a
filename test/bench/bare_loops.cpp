// The yardsticks: what a careful programmer gets from verbs without the library.

#include <unistd.h>

#include <algorithm>
#include <boost/asio/io_context.hpp>
#include <boost/asio/posix/stream_descriptor.hpp>
#include <vector>

#include "bare_link.hpp"
#include "measurement.hpp"
#include "works.hpp"

namespace bench {
namespace {

class BarePingPong {
 public:
  /// `signal_period` is a power of two.
  BarePingPong(const Settings& settings, std::size_t signal_period)
      : settings_(settings),
        signal_mask_(signal_period - 1),
        link_(settings, depth, depth),
        send_(link_.request(IBV_WR_SEND)),
        events_(context_, ::dup(link_.event_descriptor())) {}

  void repeat(std::size_t count) {
    receives_left_ = count;
    if (!settings_.is_server) send();
    proceed();
    context_.restart();
    context_.run();
  }

  void finish() { link_.finish(); }

 private:
  static constexpr std::uint32_t depth = 64;

  void send() {
    const unsigned flags = send_.send_flags;
    if ((++sent_ & signal_mask_) == 0) send_.send_flags |= IBV_SEND_SIGNALED;
    link_.post(send_);
    send_.send_flags = flags;
  }

  void take(const ibv_wc& completion) {
    if (completion.opcode != IBV_WC_RECV) return;
    check_size(completion.byte_len, settings_.size);
    if (--receives_left_ != 0 || settings_.is_server) send();
    link_.post_receive();
  }

  // It asks for an event only with nothing left to do, since the answer may be there already.
  void proceed() {
    while (receives_left_ != 0) {
      if (poll_completions(link_, [this](const ibv_wc& completion) { take(completion); })) continue;
      if (armed_) return wait();
      link_.ask_for_event();
      armed_ = true;
    }
  }

  void wait() {
    events_.async_wait(asio::posix::descriptor_base::wait_read, [this](error_code error) {
      check(error);
      link_.take_event();
      armed_ = false;
      proceed();
    });
  }

  const Settings& settings_;
  std::size_t signal_mask_;
  BareLink link_;
  ibv_send_wr send_;
  asio::io_context context_{1};
  asio::posix::stream_descriptor events_;
  std::size_t receives_left_ = 0;
  std::size_t sent_ = 0;
  bool armed_ = false;
};

/// Keeps two chains of writes in flight. They are built once, and only the last write is signalled.
class BareWriter {
 public:
  BareWriter(BareLink& link, std::size_t depth)
      : link_(link), chain_(depth / 2, link.request(IBV_WR_RDMA_WRITE)) {
    for (std::size_t index = 1; index < chain_.size(); ++index) {
      chain_[index - 1].next = &chain_[index];
    }
    chain_.back().send_flags |= IBV_SEND_SIGNALED;
  }

  void repeat(std::size_t count) {
    while (count != 0 || chains_in_flight_ != 0) {
      if (count != 0 && chains_in_flight_ < 2) {
        const std::size_t length = std::min(count, chain_.size());
        link_.post(chain_[chain_.size() - length]);
        count -= length;
        ++chains_in_flight_;
      } else if (!poll_completions(link_, [this](const ibv_wc&) { --chains_in_flight_; })) {
        // It sleeps, since spinning would add to the instructions that callgrind counts.
        armed_ ? link_.take_event() : link_.ask_for_event();
        armed_ = !armed_;
      }
    }
  }

 private:
  BareLink& link_;
  std::vector<ibv_send_wr> chain_;
  unsigned chains_in_flight_ = 0;
  bool armed_ = false;
};

void play_bare(const Settings& settings, std::size_t signal_period) {
  BarePingPong game(settings, signal_period);
  if (settings.is_server) {
    game.repeat(settings.warm_up() + settings.count);
  } else {
    report_mean_time("time", settings, [&](std::size_t count) { game.repeat(count); });
  }
  game.finish();
}

}  // namespace

// The answer shows that a send arrived, so one is signalled only to free the queue's slots.
void bare_round_trip(const Settings& settings) { play_bare(settings, 32); }

void bare_signalled_round_trip(const Settings& settings) { play_bare(settings, 1); }

void bare_write(const Settings& settings) {
  check(settings.depth >= 2, "--depth must be at least 2");
  BareLink link(settings, static_cast<std::uint32_t>(settings.depth), 1);
  if (!settings.is_server) {
    BareWriter writer(link, settings.depth);
    report_mean_time("time", settings, [&](std::size_t count) { writer.repeat(count); });
  }
  link.finish();
}

}  // namespace bench
