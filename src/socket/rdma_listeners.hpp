#pragma once

#include <list>
#include <optional>
#include <vector>

#include "setup/listener.hpp"

namespace asio_rdma::detail {

/// The RDMA half of an acceptor that shares its port with TCP: a `Listener` for each address.
///
/// Never one on the wildcard. That would ask iWARP devices for the TCP port too, and if Soft-iWARP
/// is added later and is refused the port, rdma_cm loses that device for every process.
class RdmaListeners final : public ClientSource {
 public:
  struct Site {
    asio::ip::address address;
    std::string device;
    bool uses_tcp_ports = false;

    friend bool operator==(const Site&, const Site&) = default;
  };
  struct Survey {
    std::shared_ptr<verbs::EventChannel> channel;
    std::vector<Site> sites;
    std::optional<Failure> failure;
  };

  /// Finds this machine's RDMA addresses that `local` stands for. Slow.
  static Survey survey(const asio::ip::address& local, bool is_v6_only);

  /// Throws a `Failure` if a port is taken, since RDMA clients would reach another program.
  RdmaListeners(IoObject& owner, const Endpoint& local, Listening& listening,
                std::uint16_t iwarp_port, const Survey& first);

  /// While accepts are pending, it also looks for new addresses now and then.
  void advance(const Demand& demand) override;
  bool has_client() override;
  std::shared_ptr<Engine> engine_of_next(const std::shared_ptr<Engine>& wanted) override;
  std::optional<SetupResult> take_client(const std::shared_ptr<Engine>& wanted) override;
  [[nodiscard]] bool reports_failures() const noexcept override { return false; }

  /// Why no RDMA client is served, if none is.
  [[nodiscard]] std::optional<Failure> obstacle() const;

 private:
  struct Entry {
    Entry(Site its_site, IoObject& owner, const Endpoint& local, Listening& listening)
        : site(std::move(its_site)), listener(owner, local, listening) {}

    Site site;
    Listener listener;
  };

  /// Gives the failure for a port that is taken.
  std::optional<Failure> follow(const Survey& found);
  void listen_at(const Site& site);
  void start_survey();

  IoObject& owner_;
  Endpoint local_;
  Listening& listening_;
  std::uint16_t iwarp_port_;
  std::list<Entry> entries_;
  std::optional<Failure> last_failure_;
  Clock::time_point next_survey_;
  Deadline survey_is_due_;
  BlockingCall survey_;
};

}  // namespace asio_rdma::detail
