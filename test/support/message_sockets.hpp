#pragma once

#include <cstdlib>

#include "support/bed.hpp"

namespace asio_rdma::test {

inline const MessageOptions with_grants{.grant_threshold = 128 << 10};
inline const MessageOptions without_grants{.grant_threshold = SIZE_MAX};

/// In a test case: runs it once with grants, and once without.
inline MessageOptions either_way() {
  MessageOptions options;
  SUBCASE("with grants") { options = with_grants; }
  SUBCASE("without grants") { options = without_grants; }
  return options;
}

/// Whether `FULL_SIZE=1` asks for the sizes that take too long for every run.
inline bool wants_full_size() {
  const char* const value = std::getenv("FULL_SIZE");  // NOLINT(concurrency-mt-unsafe)
  return value != nullptr && std::string_view(value) == "1";
}

/// Both ends of a message socket, on one context. It keeps the memory of the operations it starts.
struct MessageSockets : Bed {
  /// An operation with its own bytes.
  struct Transfer : Sized {
    /// Those that it moved.
    [[nodiscard]] Bytes moved() const { return bytes_of(asio::buffer(*bytes, result())); }
    std::shared_ptr<Bytes> bytes;
  };

  explicit MessageSockets(const MessageOptions& both = {}) : MessageSockets(both, both) {}
  MessageSockets(const MessageOptions& client_options, const MessageOptions& server_options)
      : MessageSockets(client_options, server_options, Pair::Path()) {}
  MessageSockets(const MessageOptions& client_options, const MessageOptions& server_options,
                 const Pair::Path& path)
      : client(io, client_options) {
    MessageAcceptor acceptor(io, {path.server, 0}, server_options);
    client.set_source_address(path.client);
    server = join(client, acceptor);
  }

  /// Connects `socket`, and returns its other end.
  MessageSocket join(MessageSocket& socket, MessageAcceptor& acceptor) {
    const Outcome<MessageSocket> accepted;
    const Outcome<> connected;
    acceptor.async_accept(accepted);
    socket.async_connect(acceptor.local_endpoint(), connected);
    REQUIRE_MESSAGE(await(connected).error() == success, socket.diagnostic());
    return value_of(accepted);
  }

  /// Sends the message of that size that `check_receives` expects.
  Transfer start_send(MessageSocket& socket, std::size_t size) {
    Transfer sent = transfer_of(pattern(size, size));
    socket.async_send(asio::buffer(*sent.bytes), Sized(sent));
    return sent;
  }
  Transfer start_receive(MessageSocket& socket, std::size_t room) {
    Transfer received = transfer_of(Bytes(room));
    socket.async_receive(asio::buffer(*received.bytes), Sized(received));
    return received;
  }
  static Outcome<Message> start_receive(MessageSocket& socket) {
    Outcome<Message> received;
    socket.async_receive_message(received);
    return received;
  }
  static Sized start_next_size(MessageSocket& socket) {
    Sized size;
    socket.async_next_size(size);
    return size;
  }
  static Outcome<> start_close(MessageSocket& socket) {
    Outcome<> closed;
    socket.async_close(closed);
    return closed;
  }

  void check_has(const Transfer& received, std::size_t size) {
    REQUIRE(await(received).error() == success);
    REQUIRE(received.result() == size);
    CHECK((received.moved() == pattern(size, size)));
  }
  void check_receives(MessageSocket& socket, std::size_t size) {
    const Message message = value_of(start_receive(socket));
    REQUIRE(message.data().size() == size);
    CHECK((bytes_of(message.data()) == pattern(size, size)));
  }
  error_code error_of_receive(MessageSocket& socket) {
    return await(start_receive(socket)).error();
  }

  using Bed::check_usable;
  void check_usable(MessageSocket& first, MessageSocket& second) {
    start_send(first, 5);
    check_receives(second, 5);
    start_send(second, 6);
    check_receives(first, 6);
  }
  void check_usable() { check_usable(client, server); }

  Transfer transfer_of(Bytes bytes) {
    return {{}, memory.emplace_back(std::make_shared<Bytes>(std::move(bytes)))};
  }

  std::vector<std::shared_ptr<Bytes>> memory;
  MessageSocket client;
  MessageSocket server;
};

}  // namespace asio_rdma::test
