// UCX's tagged messages. UCX_TLS and UCX_NET_DEVICES choose the transport.

#include <poll.h>
#include <ucp/api/ucp.h>

#include <algorithm>
#include <array>
#include <span>

#include "peers/traffic.hpp"
#include "program.hpp"

namespace bench {
namespace {

void check_status(ucs_status_t status) {
  if (status != UCS_OK) [[unlikely]] {
    fail(ucs_status_string(status));
  }
}

/// A worker with one endpoint. It leaves its resources to the end of the process.
class UcxEnd {
 public:
  UcxEnd(const Settings& settings, const std::string&) : UcxEnd(settings, UCP_FEATURE_WAKEUP) {
    check_status(ucp_worker_get_efd(worker_, &events_.fd));
  }

  UcxEnd(const Settings& settings, std::uint64_t further_features) : size_(settings.size) {
    ucp_params_t wishes{};
    wishes.field_mask = UCP_PARAM_FIELD_FEATURES;
    wishes.features = UCP_FEATURE_TAG | further_features;
    ucp_context_h context = nullptr;
    check_status(ucp_init(&wishes, nullptr, &context));
    ucp_worker_params_t threading{};
    threading.field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE;
    threading.thread_mode = UCS_THREAD_MODE_SINGLE;
    check_status(ucp_worker_create(context, &threading, &worker_));

    send_.op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA;
    send_.user_data = this;
    receive_ = send_;
    receive_.op_attr_mask |= UCP_OP_ATTR_FLAG_NO_IMM_CMPL;
    send_.cb.send = sent;
    receive_.cb.recv = received;
  }

  [[nodiscard]] SideChannel::Address address() const {
    ucp_address_t* own = nullptr;
    std::size_t size = 0;
    check_status(ucp_worker_get_address(worker_, &own, &size));
    SideChannel::Address address{};
    check(size <= address.size(), "UCX's address is too long: narrow UCX_NET_DEVICES");
    std::copy_n(reinterpret_cast<const char*>(own), size, address.begin());
    return address;
  }

  void connect(const SideChannel::Address& peer) {
    ucp_ep_params_t wishes{};
    wishes.field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS;
    wishes.address = reinterpret_cast<const ucp_address_t*>(peer.data());
    check_status(ucp_ep_create(worker_, &wishes, &endpoint_));
  }

  void send(std::span<const char> bytes) {
    void* request = ucp_tag_send_nbx(endpoint_, bytes.data(), bytes.size(), tag, &send_);
    check(!UCS_PTR_IS_ERR(request), "cannot send");
    if (request != nullptr) ++pending_.sends;
  }

  void receive(std::span<char> room) {
    ++pending_.receives;
    void* request = ucp_tag_recv_nbx(worker_, room.data(), room.size(), tag, all_bits, &receive_);
    check(!UCS_PTR_IS_ERR(request), "cannot receive");
  }

  [[nodiscard]] const Pending& pending() const noexcept { return pending_; }

  bool poll() { return ucp_worker_progress(worker_) != 0; }

  void progress() {
    if (poll()) return;
    const ucs_status_t status = ucp_worker_arm(worker_);
    if (status == UCS_ERR_BUSY) return;
    check_status(status);
    // A completion from before the arming raises no event.
    if (!poll()) ::poll(&events_, 1, -1);
  }

 private:
  static constexpr ucp_tag_t tag = 1;
  static constexpr ucp_tag_t all_bits = ~ucp_tag_t{0};

  static void sent(void* request, ucs_status_t status, void* self) {
    check_status(status);
    --static_cast<UcxEnd*>(self)->pending_.sends;
    ucp_request_free(request);
  }

  static void received(void* request, ucs_status_t status, const ucp_tag_recv_info_t* message,
                       void* self) {
    auto& end = *static_cast<UcxEnd*>(self);
    check_status(status);
    check_size(message->length, end.size_);
    --end.pending_.receives;
    ucp_request_free(request);
  }

  std::size_t size_;
  ucp_worker_h worker_ = nullptr;
  ucp_ep_h endpoint_ = nullptr;
  ucp_request_param_t send_{};
  ucp_request_param_t receive_{};
  pollfd events_{-1, POLLIN, 0};
  Pending pending_;
};

/// Two connected ends in this process.
struct Pair {
  explicit Pair(const Settings& settings)
      : client(settings, 0), server(settings, 0), outgoing(settings.size), incoming(settings.size) {
    client.connect(server.address());
    server.connect(client.address());
  }

  UcxEnd client;
  UcxEnd server;
  std::vector<char> outgoing;
  std::vector<char> incoming;
};

void polled_ucx(const Settings& settings) {
  Pair ends(settings);
  const auto pass = [&](UcxEnd& sender, UcxEnd& receiver) {
    receiver.receive(ends.incoming);
    sender.send(ends.outgoing);
    while (receiver.pending().receives != 0) {
      if (!receiver.poll()) sender.poll();
    }
  };
  report_mean_time("time", settings, [&](std::size_t count) {
    for (; count != 0; --count) {
      pass(ends.client, ends.server);
      pass(ends.server, ends.client);
    }
  });
}

void polled_ucx_run(const Settings& settings) {
  Pair ends(settings);
  report_mean_time("time", settings, [&](std::size_t count) {
    for (std::size_t sends = count, receives = count;
         receives + ends.server.pending().receives != 0;) {
      for (; receives != 0 && ends.server.pending().receives < settings.depth; --receives) {
        ends.server.receive(ends.incoming);
      }
      for (; sends != receives && ends.client.pending().sends < settings.depth; --sends) {
        ends.client.send(ends.outgoing);
      }
      if (!ends.server.poll()) ends.client.poll();
    }
  });
}

constexpr std::array works{
    Work{"polled-run", polled_ucx_run, "One way, DEPTH at once, with both ends on one thread."},
    Work{"polled", polled_ucx, "A polled ping-pong, with both ends on one thread."},
    Work{"message-trip", run_traffic<UcxEnd, &Traffic<UcxEnd>::round_trips>, "A ping-pong."},
    Work{"message-flow", run_traffic<UcxEnd, &Traffic<UcxEnd>::flow>, "One way, DEPTH at once."},
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program(bench::works, argc, argv); }
