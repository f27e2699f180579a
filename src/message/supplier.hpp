#pragma once

#include <asio_rdma/statistics.hpp>
#include <boost/container/static_vector.hpp>

#include "message/framer.hpp"
#include "message/pinner.hpp"

namespace asio_rdma::detail::messages {

/// A receiver's GRANT or PULL, as the sender works through it.
struct Demand {
  std::uint32_t number = 0;
  std::uint32_t left = 0;
  /// Where the next byte goes. None for a PULL.
  std::optional<Target> target{};
  /// Bytes that have been written since the last WRITTEN.
  std::uint32_t unreported = 0;

  /// The most for the next work request.
  [[nodiscard]] std::uint32_t next_size() const noexcept {
    return std::min(left, bytes_per_written - unreported);
  }
};

/// Moves the bytes of offered messages, one message at a time: in place where that pays, and
/// otherwise through a copy.
class Supplier {
 public:
  Supplier(Framer& framer, std::size_t grant_threshold, Statistics& statistics) noexcept
      : framer_(framer),
        link_(framer.link()),
        pinner_(link_, Use::source, grant_threshold),
        statistics_(statistics) {}

  /// Whether some bytes of the current message have gone.
  [[nodiscard]] bool is_midway() const noexcept { return sent_ != 0; }
  [[nodiscard]] std::uint64_t sent() const noexcept { return sent_; }
  /// Grows whenever bytes go or retire.
  [[nodiscard]] std::uint64_t progress() const noexcept { return progress_; }

  /// Sends the next bytes of `send`. False if it must be called again for the rest of `demand`.
  bool serve(const Transfer& send, Demand& demand) noexcept;
  void end_message() noexcept;

  /// Releases the memory of the work requests that have retired.
  void retire() noexcept;
  /// The queue pair is gone, so the adapter reads nothing any more.
  void retire_all() noexcept;
  /// Whether the adapter may still read the buffers of `send`.
  [[nodiscard]] bool is_reading(const Transfer& send) const noexcept;

 private:
  /// A work request that reads a send's own buffers.
  struct Flight {
    const Transfer* send;
    /// The link's count of retired requests once this one is among them.
    std::uint64_t mark;
    std::shared_ptr<const Pin> pin;
  };

  // Each returns how many bytes went: none if it must wait.
  std::size_t send_part(const Transfer& send, const Demand& demand) noexcept;
  std::size_t write_part(const Transfer& send, const Demand& demand) noexcept;
  std::size_t send_in_place(const Transfer& send, const Demand& demand,
                            const InPlace& source) noexcept;
  std::size_t send_copy(const Demand& demand, std::size_t size) noexcept;

  [[nodiscard]] bool is_adopted(const asio::mutable_buffer& segment) const noexcept {
    return has_adopted_ && link_.has_adopted({&segment, 1});
  }

  Framer& framer_;
  Link& link_;
  Pinner pinner_;
  Statistics& statistics_;
  boost::container::static_vector<Flight, 8> flights_;
  SegmentCursor cursor_;
  std::uint64_t sent_ = 0;
  /// The bytes before this offset could not be registered.
  std::uint64_t copy_until_ = 0;
  /// Of the prepared pin, once a part of it has gone.
  std::size_t pinned_left_ = 0;
  std::uint64_t progress_ = 0;
  bool has_adopted_ = false;
};

}  // namespace asio_rdma::detail::messages
