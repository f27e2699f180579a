// libfabric's tagged messages, through RxM on verbs.

#include <rdma/fabric.h>
#include <rdma/fi_cm.h>
#include <rdma/fi_domain.h>
#include <rdma/fi_errno.h>
#include <rdma/fi_tagged.h>

#include <array>
#include <cstring>
#include <span>

#include "peers/traffic.hpp"
#include "program.hpp"

namespace bench {
namespace {

void check_result(ssize_t result) {
  if (result < 0) [[unlikely]] {
    fail(fi_strerror(static_cast<int>(-result)));
  }
}

fi_info* find_provider(const std::string& host) {
  fi_info* wishes = fi_allocinfo();
  wishes->caps = FI_TAGGED;
  wishes->ep_attr->type = FI_EP_RDM;
  wishes->fabric_attr->prov_name = ::strdup("verbs;ofi_rxm");
  // Without FI_MR_LOCAL, so that it takes ordinary memory as we do.
  wishes->domain_attr->mr_mode = FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY;
  wishes->domain_attr->threading = FI_THREAD_DOMAIN;
  fi_info* found = nullptr;
  check_result(fi_getinfo(FI_VERSION(1, 17), host.c_str(), nullptr, FI_SOURCE, wishes, &found));
  fi_freeinfo(wishes);
  return found;
}

/// An endpoint with one peer. It leaves its resources to the end of the process.
class RxmEnd {
 public:
  RxmEnd(const Settings& settings, const std::string& host) : size_(settings.size) {
    fi_info* provider = find_provider(host);
    fid_fabric* fabric = nullptr;
    check_result(fi_fabric(provider->fabric_attr, &fabric, nullptr));
    fid_domain* domain = nullptr;
    check_result(fi_domain(fabric, provider, &domain, nullptr));
    fi_cq_attr queue{};
    queue.format = FI_CQ_FORMAT_MSG;
    queue.wait_obj = FI_WAIT_FD;
    check_result(fi_cq_open(domain, &queue, &completions_, nullptr));
    fi_av_attr table{};
    table.type = FI_AV_TABLE;
    check_result(fi_av_open(domain, &table, &peers_, nullptr));
    check_result(fi_endpoint(domain, provider, &endpoint_, nullptr));
    check_result(fi_ep_bind(endpoint_, &completions_->fid, FI_SEND | FI_RECV));
    check_result(fi_ep_bind(endpoint_, &peers_->fid, 0));
    check_result(fi_enable(endpoint_));
  }

  [[nodiscard]] SideChannel::Address address() const {
    SideChannel::Address address{};
    std::size_t size = address.size();
    check_result(fi_getname(&endpoint_->fid, address.data(), &size));
    return address;
  }

  void connect(const SideChannel::Address& peer) {
    check(fi_av_insert(peers_, peer.data(), 1, &peer_, 0, nullptr) == 1, "a bad address");
  }

  void send(std::span<const char> bytes) {
    ++pending_.sends;
    retry([&] {
      return fi_tsend(endpoint_, bytes.data(), bytes.size(), nullptr, peer_, tag, nullptr);
    });
  }

  void receive(std::span<char> room) {
    ++pending_.receives;
    retry([&] {
      return fi_trecv(endpoint_, room.data(), room.size(), nullptr, peer_, tag, 0, nullptr);
    });
  }

  [[nodiscard]] const Pending& pending() const noexcept { return pending_; }

  void progress(int milliseconds = 100) {
    std::array<fi_cq_msg_entry, 16> entries;
    const ssize_t count =
        fi_cq_sread(completions_, entries.data(), entries.size(), nullptr, milliseconds);
    if (count == -FI_EAGAIN) return;
    check_result(count);
    for (const auto& entry : std::span(entries.data(), static_cast<std::size_t>(count))) {
      const bool is_receive = (entry.flags & FI_RECV) != 0;
      if (is_receive) check_size(entry.len, size_);
      --(is_receive ? pending_.receives : pending_.sends);
    }
  }

 private:
  static constexpr std::uint64_t tag = 1;

  /// RxM turns a call down while it connects, and no completion tells when that is over.
  template <class Call>
  void retry(Call call) {
    ssize_t result = 0;
    while ((result = call()) == -FI_EAGAIN) progress(1);
    check_result(result);
  }

  std::size_t size_;
  fid_cq* completions_ = nullptr;
  fid_av* peers_ = nullptr;
  fid_ep* endpoint_ = nullptr;
  fi_addr_t peer_ = FI_ADDR_UNSPEC;
  Pending pending_;
};

constexpr std::array works{
    Work{"message-trip", run_traffic<RxmEnd, &Traffic<RxmEnd>::round_trips>, "A ping-pong."},
    Work{"message-flow", run_traffic<RxmEnd, &Traffic<RxmEnd>::flow>, "One way, DEPTH at once."},
};

}  // namespace
}  // namespace bench

int main(int argc, char** argv) { return bench::run_program(bench::works, argc, argv); }
