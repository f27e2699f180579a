#include "message/tcp_reader.hpp"

#include <cstring>

namespace asio_rdma::detail::messages {

asio::mutable_buffer TcpReader::room() noexcept {
  end_ -= begin_;
  if (end_ != 0) std::memmove(bytes_.data(), bytes_.data() + begin_, end_);
  begin_ = 0;
  return asio::buffer(bytes_) + end_;
}

void TcpReader::parse() {
  if (!hello_) parse_hello();
  SizeField size;
  while (hello_ && !has_message_ && end_ - begin_ >= sizeof size) {
    std::memcpy(size.data(), bytes_.data() + begin_, sizeof size);
    if (size >= stop_mark || has_ended_) {
      parse_mark(size);
    } else {
      if (size > max_message_size_) violate("it announced {} bytes, above max_message_size", size);
      rest_ = size;
      has_message_ = true;
    }
    begin_ += sizeof size;
  }
}

[[gnu::noinline]] void TcpReader::parse_mark(std::uint64_t mark) {
  if (mark == end_mark && !has_ended_) {
    has_ended_ = true;
  } else if (mark >> 32 == stop_mark >> 32 && !taken_by_peer_) {
    taken_by_peer_ = static_cast<std::uint32_t>(mark);
  } else if (has_ended_) {
    violate("it sent a message after its end mark");
  } else {
    violate("it announced {} bytes, above max_message_size", mark);
  }
}

// A peer of another kind may send less than a hello and then wait, so each byte is judged at once.
void TcpReader::parse_hello() {
  const std::span arrived(bytes_.data(), end_);
  check_hello_magic(arrived);
  if (arrived.size() < Hello::wire_size) return;
  hello_ = decode_hello(arrived);
  begin_ = Hello::wire_size;
}

}  // namespace asio_rdma::detail::messages
