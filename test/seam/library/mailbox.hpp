#pragma once

#include <infiniband/verbs.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace seam {

/// Registered memory through which the seams at the two ends of a Soft-iWARP connection do what
/// iWARP hardware does by itself.
///
/// Soft-iWARP has no immediate data, so the value is written here just before a SEND. And it breaks
/// on an empty READ that finds the peer's transmitter busy, so such a READ fetches a byte from
/// here.
class Mailbox {
 public:
  /// Travels behind the program's private data. Only x86-64 guests read it.
  struct Address {
    std::uint64_t magic = 0x316d6165735f6d61;
    std::uint64_t first_note = 0;
    std::uint32_t key = 0;
    std::uint32_t notes = 0;
  };

  /// What belongs to one message.
  struct Note {
    std::uint32_t message = 0;
    std::uint32_t immediate = 0;
    std::uint32_t written_size = 0;
    std::uint32_t is_write = 0;
  };

  Mailbox(ibv_pd& domain, std::size_t receive_depth);
  Mailbox(const Mailbox&) = delete;
  Mailbox& operator=(const Mailbox&) = delete;
  ~Mailbox();

  /// `private_data` with this mailbox's address behind it, if there is room.
  [[nodiscard]] std::string announce(std::string_view private_data) const;
  /// Cuts the address off the end of what the peer sent, if it is there.
  static std::optional<Address> take_address(std::string_view& private_data);

  void set_peer(const Address& peer) { peer_ = peer; }

  /// The requests that stand in for `work`, of which the last carries its `wr_id`. They point into
  /// this object, and must be posted before the next call.
  std::vector<ibv_send_wr> translate(const ibv_send_wr& work);

  /// Comes with every message received, and adds its immediate data.
  void amend(ibv_wc& arrival);

 private:
  /// One for each receive that can be waiting to be polled, and one more that takes empty READs.
  std::vector<Note> notes_;
  ibv_mr* region_;
  std::optional<Address> peer_;
  std::uint32_t sent_ = 0;
  std::uint32_t received_ = 0;
  Note outgoing_;
  ibv_sge entry_{};
};

}  // namespace seam
