#pragma once

#include <vector>

#include "measurement.hpp"
#include "peers/side_channel.hpp"

// The traffic of ../messages.cpp, for another library. Its `End` has `address`, `connect`, `send`,
// `receive`, `pending` and `progress`, which sleeps while nothing completes.
namespace bench {

struct Pending {
  std::size_t sends = 0;
  std::size_t receives = 0;
};

template <class End>
class Traffic {
 public:
  Traffic(End& end, const Settings& settings)
      : end_(end),
        settings_(settings),
        outgoing_(settings.size),
        incoming_(settings.depth, outgoing_) {}

  void round_trips(std::size_t count) {
    end_.receive(incoming_[0]);
    if (!settings_.is_server) end_.send(outgoing_);
    while (count != 0) {
      await_receives(0);
      if (--count != 0) end_.receive(incoming_[0]);
      if (count != 0 || settings_.is_server) end_.send(outgoing_);
    }
    await_sends(0);
  }

  /// The client sends `count` messages, and the server answers the last.
  void flow(std::size_t count) {
    for (std::size_t message = 0; message < count; ++message) {
      if (settings_.is_server) {
        await_receives(settings_.depth - 1);
        end_.receive(incoming_[message % settings_.depth]);
      } else {
        await_sends(settings_.depth - 1);
        end_.send(outgoing_);
      }
    }
    await_receives(0);
    settings_.is_server ? end_.send(outgoing_) : end_.receive(incoming_[0]);
    await_receives(0);
    await_sends(0);
  }

 private:
  void await_sends(std::size_t most_left) {
    while (end_.pending().sends > most_left) end_.progress();
  }

  void await_receives(std::size_t most_left) {
    while (end_.pending().receives > most_left) end_.progress();
  }

  End& end_;
  const Settings& settings_;
  std::vector<char> outgoing_;
  std::vector<std::vector<char>> incoming_;
};

template <class End, void (Traffic<End>::*repeat)(std::size_t)>
void run_traffic(const Settings& settings) {
  SideChannel channel(settings);
  End end(settings, channel.local_host());
  end.connect(channel.exchange(end.address()));
  Traffic traffic(end, settings);
  take_part(settings, [&](std::size_t count) { (traffic.*repeat)(count); });
  channel.wait_for_peer();
}

}  // namespace bench
