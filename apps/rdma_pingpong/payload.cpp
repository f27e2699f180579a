#include "rdma_pingpong/payload.hpp"

#include <algorithm>
#include <stdexcept>

#include "common/numbers.hpp"
#include "rdma_pingpong/record.hpp"

namespace programs {

std::string make_payload(std::size_t size, std::optional<std::size_t> page_size) {
  std::string payload(size, '\x7b');
  if (page_size) {
    for (std::size_t offset = 0; offset < size; offset += *page_size) payload[offset] = 0;
  }
  return payload;
}

std::string infer_payload(std::string_view first_message) {
  constexpr std::size_t smallest_page = 4 * kibibyte;
  constexpr std::size_t largest_page = 64 * kibibyte;
  const std::size_t size = first_message.size();
  if (!first_message.starts_with('\0')) return make_payload(size, std::nullopt);
  std::size_t page_size = smallest_page;
  while (page_size < std::min(size, largest_page) && first_message[page_size] != 0) page_size *= 2;
  return make_payload(size, page_size);
}

void check_payload(std::string_view message, std::string_view expected) {
  if (message == expected) return;
  const auto [wrong, right] = std::ranges::mismatch(message, expected);
  const auto show = [](char byte) {
    return "0x" + to_hexadecimal(static_cast<unsigned char>(byte), 2);
  };
  throw std::runtime_error("invalid data: byte " + std::to_string(wrong - message.begin()) +
                           " is " + show(*wrong) + ", not " + show(*right));
}

}  // namespace programs
