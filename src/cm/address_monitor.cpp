#include "cm/address_monitor.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "device/addresses.hpp"

namespace asio_rdma::detail {
namespace {

// The pauses between looks double, so the last look comes about 3 s after the change.
constexpr std::chrono::milliseconds first_look_pause{50};
constexpr std::chrono::milliseconds last_look_pause{1600};
// An address is on no device for a moment while it moves.
constexpr std::chrono::seconds time_to_move{1};

constexpr int notices_per_turn = 64;

Place find_place(const asio::ip::address& address) {
  verbs::CmId id(std::make_shared<verbs::EventChannel>());
  const auto failure = failure_of([&] { id.bind(*Endpoint(address, 0).data()); });
  if (!failure) return Place::of(id);
  const int number = failure->system_number();
  if (number != ENODEV && number != EADDRNOTAVAIL) throw Failure(*failure);
  throw not_rdma("nobody can reach " + address.to_string() +
                 " until an RDMA interface has that address again");
}

UniqueDescriptor subscribe_to_changes() {
  UniqueDescriptor notices(
      socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE));
  if (!notices && errno == EMFILE) verbs::fail_call("opening a netlink socket", EMFILE);
  sockaddr_nl groups{};
  groups.nl_family = AF_NETLINK;
  groups.nl_groups = RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR;
  if (bind(notices.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0)
    return {};
  return notices;
}

}  // namespace

Place Place::of(const verbs::CmId& bound) {
  return {bound.device(), bound.port_number(),
          interface_of(to_endpoint(bound.local_address()).address())};
}

AddressMonitor::AddressMonitor(Engine& engine, asio::ip::address address, Follow follow,
                               Report report)
    : engine_(engine),
      address_(std::move(address)),
      follow_(std::move(follow)),
      report_(std::move(report)),
      notices_(subscribe_to_changes()),
      next_look_([this] { look(); }) {
  if (!notices_) return;
  watch_.emplace(engine_, notices_.get(), [this] {
    char ignored = 0;
    for (int count = 0; count < notices_per_turn; ++count) {
      if (recv(notices_.get(), &ignored, sizeof ignored, 0) < 0 && errno != ENOBUFS) break;
    }
    note_change();
  });
}

void AddressMonitor::note_change() {
  pause_ = first_look_pause;
  engine_.deadlines().set(next_look_, std::min(next_look_.time(), Clock::now() + pause_));
}

void AddressMonitor::look() {
  if (call_.is_pending()) return;
  const auto thrown = failure_of([this] {
    const auto place = std::make_shared<Place>();
    call_.start(
        engine_, BlockingPool::this_machine,
        [place, address = address_] { *place = find_place(address); },
        [this, place](const std::optional<Failure>& failure) {
          on_result(failure ? failure : failure_of([&] { follow_(*place); }));
        });
  });
  if (thrown) on_result(thrown);
}

void AddressMonitor::on_result(const std::optional<Failure>& failure) {
  const Clock::time_point now = Clock::now();
  report_at_ = failure ? std::min(report_at_, now + time_to_move) : never;
  const bool has_lasted = now >= report_at_;
  if (std::exchange(has_reported_, has_lasted) != has_lasted) report_(failure);
  if (pause_ >= last_look_pause && !failure) return;
  pause_ = std::min<Clock::duration>(2 * pause_, last_look_pause);
  engine_.deadlines().set(next_look_, now + pause_);
}

}  // namespace asio_rdma::detail
