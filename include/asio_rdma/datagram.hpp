#pragma once

#include <asio_rdma/detail/internals.hpp>
#include <asio_rdma/message.hpp>
#include <cstdint>
#include <memory>
#include <optional>

namespace asio_rdma {

namespace detail {

struct PeerPath;

/// What the adapter reported of a datagram's sender.
struct Origin {
  std::uint64_t port = 0;
  std::uint32_t queue_pair_number = 0;
  std::uint16_t lid = 0;
  std::uint8_t service_level = 0;
  std::uint8_t path_bits = 0;
  bool has_routing_header = false;
  std::uint32_t interface = 0;
};

}  // namespace detail

/// Where to send datagrams. It is good for the socket that it came from, and holds no resource.
class DatagramPeer {
 public:
  /// Nobody. Sending to it gives `invalid_argument`.
  DatagramPeer() noexcept = default;

  /// The peer's GID as an address: on RoCE its IP address. Unspecified if only its LID is known.
  [[nodiscard]] asio::ip::address address() const;
  [[nodiscard]] std::uint32_t queue_pair_number() const noexcept;

  explicit operator bool() const noexcept { return path_ != nullptr; }

  /// Whether both are the same queue pair, however each was learnt of.
  bool operator==(const DatagramPeer& other) const noexcept;

 private:
  friend detail::Internals;
  std::shared_ptr<const detail::PeerPath> path_;
};

/// A received datagram. Like a `Message` it lends a receive buffer, may outlive its socket and
/// context, and may be destroyed on any thread.
class Datagram {
 public:
  /// Holds no datagram.
  Datagram() noexcept = default;

  /// The bytes that were sent.
  [[nodiscard]] asio::mutable_buffer data() const noexcept {
    return message_.data() + routing_header_size;
  }

  /// The sender's `PostOptions::immediate`.
  [[nodiscard]] std::optional<std::uint32_t> immediate() const noexcept {
    return message_.immediate();
  }

  /// Where an answer goes. As with UDP, nothing proves it.
  [[nodiscard]] DatagramPeer sender() const;

  explicit operator bool() const noexcept { return static_cast<bool>(message_); }

 private:
  friend detail::Internals;
  static constexpr std::size_t routing_header_size = 40;

  Message message_;
  detail::Origin origin_;
};

}  // namespace asio_rdma
