#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>

// The bytes of a run. ibv_rc_pingpong receives into the buffer that it sends from, so every
// message, in either direction, repeats the client's first.

namespace programs {

/// A client's message: all 0x7b, but under `-c` it zeroes the first byte of each of its pages.
std::string make_payload(std::size_t size, std::optional<std::size_t> page_size);

/// What a client's first message should be. Whether it has `-c`, and its page size, are not
/// exchanged, so they are told from the message.
std::string infer_payload(std::string_view first_message);

/// Throws `std::runtime_error` at the first wrong byte. The two must have the same size.
void check_payload(std::string_view message, std::string_view expected);

}  // namespace programs
