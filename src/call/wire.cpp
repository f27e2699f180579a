#include "call/wire.hpp"

#include <cstring>

void asio_rdma::detail::Received::Free::operator()(Received* received) const noexcept {
  const std::size_t size = received->block_size;
  std::destroy_at(received);
  free_node(received, size);
}

namespace asio_rdma::detail::calls {

Hello hello_for(const Limits& own, std::uint64_t nonce) noexcept {
  return {.max_calls = static_cast<std::uint16_t>(own.max_calls),
          .max_head_size = static_cast<std::uint32_t>(own.max_head_size),
          .max_message_size = static_cast<std::uint32_t>(own.max_message_size),
          .nonce = nonce};
}

// Bytes after the hello are for later versions.
Limits limits_in(asio::const_buffer bytes, std::uint64_t own_nonce) {
  Hello hello;
  if (asio::buffer_copy(asio::buffer(&hello, sizeof hello), bytes) != sizeof hello ||
      hello.magic != Hello().magic) {
    violate("its first message is no CallSocket's hello");
  }
  if (hello.version != Hello().version) violate("it speaks version {}, not 1", hello.version);
  if (hello.nonce == own_nonce) violate("it sent this end's own hello back");
  if (hello.max_calls == 0 || hello.max_message_size < sizeof(Header)) {
    violate("its hello leaves no room for a call");
  }
  return {hello.max_calls, hello.max_head_size, hello.max_message_size};
}

Header header_of(asio::const_buffer frame) {
  Header header;
  if (frame.size() < sizeof header) violate("it sent a message of only {} bytes", frame.size());
  std::memcpy(&header, frame.data(), sizeof header);
  if (header.kind > Kind::reply && frame.size() != sizeof header) {
    violate("it sent a message of the wrong length {}", frame.size());
  }
  return header;
}

ReceivedPointer unpack(const Header& header, asio::const_buffer frame, const Limits& own) {
  const std::size_t head_size = header.head_size;
  const std::size_t body_size = header.size;
  if (!own.takes_head(head_size)) {
    violate("it sent a head of {} bytes, above max_head_size", head_size);
  }
  const bool is_small = own.is_small(head_size, body_size);
  if (frame.size() != sizeof header + head_size + (is_small ? body_size : 0)) {
    violate("it sent a message of the wrong length {}", frame.size());
  }
  frame += sizeof header;
  const std::size_t block_size = sizeof(Received) + frame.size();
  void* const block = allocate_node(block_size);
  std::byte* const bytes = static_cast<std::byte*>(block) + sizeof(Received);
  std::memcpy(bytes, frame.data(), frame.size());
  return ReceivedPointer(::new (block) Received{
      block_size, {bytes, head_size}, {is_small ? bytes + head_size : nullptr, body_size}});
}

}  // namespace asio_rdma::detail::calls
