#pragma once

#include "support/bed.hpp"

namespace asio_rdma::test {

/// Both ends of a stream, on one context.
struct Streams : Bed {
  explicit Streams(const StreamOptions& options = {}) : Streams(options, Pair::Path()) {}
  Streams(const StreamOptions& options, const Pair::Path& path) : client(io, options) {
    StreamAcceptor acceptor(io, {path.server, 0}, options);
    const Outcome<Stream> accepted;
    const Outcome<> connected;
    acceptor.async_accept(accepted);
    client.set_source_address(path.client);
    client.async_connect(acceptor.local_endpoint(), connected);
    REQUIRE_MESSAGE(await(connected).error() == success, client.diagnostic());
    server = value_of(accepted);
    if (!on_tcp()) return;
    // Left alone, the kernel's buffers grow to megabytes. It doubles these.
    for (Stream* stream : {&client, &server}) {
      stream->set_option(Stream::send_buffer_size(200 << 10));
      stream->set_option(Stream::receive_buffer_size(128 << 10));
    }
  }

  static Sized start_write(Stream& stream, asio::const_buffer bytes) {
    Sized written;
    asio::async_write(stream, bytes, written);
    return written;
  }
  static Sized start_read(Stream& stream, Bytes& into) {
    Sized filled;
    asio::async_read(stream, asio::buffer(into), filled);
    return filled;
  }
  static Outcome<> start_close(Stream& stream) {
    Outcome<> closed;
    stream.async_close(closed);
    return closed;
  }

  error_code write_all(Stream& stream, asio::const_buffer bytes) {
    return await(start_write(stream, bytes)).error();
  }

  struct Rest {
    Bytes bytes;
    error_code error;
  };
  /// Reads until `most` bytes or an error have come.
  Rest read_up_to(Stream& stream, std::size_t most) {
    Bytes bytes(most);
    const Sized filled = await(start_read(stream, bytes));
    bytes.resize(filled.result());
    return {std::move(bytes), filled.error()};
  }

  using Bed::check_usable;
  void check_usable(Stream& first, Stream& second) {
    REQUIRE(write_all(first, asio::buffer(pattern(5, 1))) == success);
    CHECK(read_up_to(second, 5).bytes == pattern(5, 1));
    REQUIRE(write_all(second, asio::buffer(pattern(5, 2))) == success);
    CHECK(read_up_to(first, 5).bytes == pattern(5, 2));
  }
  void check_usable() { check_usable(client, server); }

  Stream client;
  Stream server;
};

/// What a stream with the default options holds when its peer does not read.
constexpr std::size_t stream_capacity = StreamOptions().receive_buffer_size;

/// More than it holds. TCP's capacity is not known to the byte.
inline std::size_t beyond_capacity() {
  return on_tcp() ? 5 * stream_capacity : stream_capacity + 1;
}

}  // namespace asio_rdma::test
