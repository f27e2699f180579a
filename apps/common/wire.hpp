#pragma once

#include <boost/endian/conversion.hpp>
#include <cstddef>
#include <cstdint>
#include <stdexcept>
#include <string>
#include <string_view>

// The fields of the handshake between rdma_client and rdma_server. docs/programs.md has the layout.

namespace programs {

inline constexpr std::string_view handshake_magic = "ARDM";
inline constexpr std::uint8_t handshake_version = 1;

/// A handshake that cannot go on. `what()` is the reason, fit to tell the peer.
struct HandshakeError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Whether private data claims to come from one of these programs.
inline bool has_magic(std::string_view data) { return data.starts_with(handshake_magic); }

/// Writes the magic and the version, and then big-endian fields.
class WireWriter {
 public:
  WireWriter() { put(handshake_version); }

  template <class Integer>
  void put(Integer value) {
    boost::endian::native_to_big_inplace(value);
    put_bytes({reinterpret_cast<const char*>(&value), sizeof value});
  }

  void put_bytes(std::string_view bytes) { data_ += bytes; }

  [[nodiscard]] const std::string& data() const { return data_; }

 private:
  std::string data_{handshake_magic};
};

/// Reads what `WireWriter` wrote, and throws `HandshakeError` rather than pass the end.
class WireReader {
 public:
  explicit WireReader(std::string_view data) : rest_(data) {
    if (take_bytes(handshake_magic.size()) != handshake_magic) {
      throw HandshakeError("the handshake does not begin with the magic");
    }
    version_ = take<std::uint8_t>();
  }

  void require_our_version() const {
    if (version_ == handshake_version) return;
    throw HandshakeError("handshake version " + std::to_string(version_) +
                         " is not supported, only version " + std::to_string(handshake_version));
  }

  template <class Integer>
  Integer take() {
    Integer value = 0;
    take_bytes(sizeof value).copy(reinterpret_cast<char*>(&value), sizeof value);
    return boost::endian::big_to_native(value);
  }

  std::string_view take_bytes(std::size_t size) {
    if (size > rest_.size()) throw HandshakeError("the handshake is cut short");
    const std::string_view bytes = rest_.substr(0, size);
    rest_.remove_prefix(size);
    return bytes;
  }

 private:
  std::string_view rest_;
  std::uint8_t version_ = 0;
};

}  // namespace programs
