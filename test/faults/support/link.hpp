#pragma once

#include <string>

#include "support/bed.hpp"

namespace asio_rdma::test {

/// The link of test/bed/network.sh, with a device at each end. It is made once for the whole
/// program, and an impairment ends with this object.
class Link {
 public:
  Link();
  Link(const Link&) = delete;
  Link& operator=(const Link&) = delete;
  ~Link() { repair(); }

  static Pair::Path path();
  static std::string client_device();
  static std::string server_device();

  /// Takes netem's arguments. On iWARP it affects all connections, not only those over the link.
  void impair(const std::string& how);
  void black_out() { impair("loss 100%"); }
  void repair();
  [[nodiscard]] std::size_t packets_dropped() const;

  /// Undoes a test's removal of that device.
  static void restore_server_device();

 private:
  bool impaired_ = false;
};

/// A change to the guest, which is undone when this object ends.
class Change {
 public:
  Change(const std::string& command, std::string undo) : undo_(std::move(undo)) { shell(command); }
  Change(const Change&) = delete;
  Change& operator=(const Change&) = delete;
  ~Change() { shell(undo_ + " || true"); }

 private:
  std::string undo_;
};

/// The kernel gives a device a new address a little later.
void wait_until_usable(const asio::ip::address& address);

}  // namespace asio_rdma::test
