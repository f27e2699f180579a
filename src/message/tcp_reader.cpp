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
  if (!hello_) [[unlikely]]
    parse_hello();
  SizeField size;
  if (!hello_ || has_message_ || has_ended_ || end_ - begin_ < sizeof size) return;
  std::memcpy(size.data(), bytes_.data() + begin_, sizeof size);
  has_ended_ = size == end_mark;
  if (has_ended_) return;
  if (size > max_message_size_) violate("it announced {} bytes, above max_message_size", size);
  begin_ += sizeof size;
  rest_ = size;
  has_message_ = true;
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
