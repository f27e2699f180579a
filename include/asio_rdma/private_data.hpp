#pragma once

#include <algorithm>
#include <array>
#include <asio_rdma/detail/asio.hpp>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

namespace asio_rdma {

/// A few bytes that travel with a connection request, or with its answer. Holds them inline.
///
/// InfiniBand and RoCE carry no length, so the bytes arrive padded with zeros. A protocol that
/// uses them needs a length or a fixed layout of its own.
class PrivateData {
 public:
  static constexpr std::size_t max_connect_size = 56;  ///< The most that a request carries.
  static constexpr std::size_t max_accept_size = 196;  ///< The most that an acceptance carries.
  static constexpr std::size_t max_reject_size = 148;  ///< The most that a rejection carries.

  constexpr PrivateData() noexcept = default;

  /// Copies text. An array of `char` ends at its first NUL.
  template <std::convertible_to<std::string_view> Text = std::string_view>
  [[nodiscard]] static PrivateData from_text(const Text& text) noexcept {
    return text;
  }
  /// Copies every byte, such as all 64 of `asio::buffer` of a `char[64]`.
  [[nodiscard]] static PrivateData from_bytes(asio::const_buffer bytes) noexcept { return bytes; }

  /// The same as `from_text`.
  template <std::convertible_to<std::string_view> Text>
  PrivateData(const Text& text) noexcept {
    if constexpr (std::is_bounded_array_v<Text>) {
      assign({text, std::find(text, text + sizeof text, '\0')});
    } else {
      assign(text);
    }
  }

  /// Copies a buffer, or anything that `asio::buffer` takes.
  template <class Bytes>
  requires(!std::convertible_to<Bytes, std::string_view> && !std::same_as<Bytes, PrivateData> &&
           requires(const Bytes& bytes) { asio::const_buffer(asio::buffer(bytes)); })
      PrivateData(const Bytes& bytes)
  noexcept {
    asio::const_buffer buffer;
    // Boost 1.81's `asio::buffer` takes some of its own buffer types for containers.
    if constexpr (std::convertible_to<Bytes, asio::const_buffer>) {
      buffer = bytes;
    } else {
      buffer = asio::buffer(bytes);
    }
    assign({static_cast<const char*>(buffer.data()), buffer.size()});
  }

  [[nodiscard]] const void* data() const noexcept { return bytes_.data(); }

  /// At most 255. Longer input is cut to that, which is above every limit: whichever call is given
  /// it fails with `error::private_data_too_long`.
  [[nodiscard]] std::size_t size() const noexcept { return size_; }

  [[nodiscard]] bool empty() const noexcept { return size_ == 0; }

  /// All the bytes, padding included. From a peer they are untrusted: escape them before printing.
  [[nodiscard]] std::string_view view() const noexcept { return {bytes_.data(), size_}; }

  operator asio::const_buffer() const noexcept { return {data(), size()}; }

 private:
  void assign(std::string_view bytes) noexcept {
    size_ = static_cast<std::uint8_t>(std::min(bytes.size(), bytes_.size()));
    std::copy_n(bytes.data(), size_, bytes_.data());
  }

  std::array<char, 255> bytes_{};
  std::uint8_t size_ = 0;
};

}  // namespace asio_rdma
