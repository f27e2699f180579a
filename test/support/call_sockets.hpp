#pragma once

#include <list>

#include "support/message_sockets.hpp"

namespace asio_rdma::test {

/// Both ends of a call socket, on one context. It keeps the memory of the operations it starts.
///
/// Call `number` has that number as its head, and the `pattern` of it as its body.
struct CallSockets : Bed {
  explicit CallSockets(const CallOptions& both = {}, const MessageOptions& below = {}) {
    auto [calling, accepted] = connect_pair(below);
    client = CallSocket(std::move(calling), both);
    server = CallSocket(std::move(accepted), both);
  }

  std::array<MessageSocket, 2> connect_pair(const MessageOptions& options = {}) {
    MessageAcceptor acceptor(io, {rdma_address(), 0}, options);
    MessageSocket calling(io, options);
    calling.connect(acceptor.local_endpoint());
    return {std::move(calling), acceptor.accept()};
  }

  asio::mutable_buffer keep(Bytes bytes) {
    return asio::buffer(memory.emplace_back(std::move(bytes)));
  }
  asio::const_buffer head_of(std::size_t number) {
    return keep(bytes_of(asio::buffer(std::to_string(number))));
  }
  static std::size_t number_of(const Call& call) { return std::stoul(text_of(call.head())); }

  Outcome<Reply> start_call(std::size_t number, std::size_t body_size = 0, CallParts parts = {}) {
    Outcome<Reply> replied;
    parts.body = keep(pattern(body_size, number));
    client.async_call(head_of(number), parts, replied);
    return replied;
  }
  Call next_call() {
    const Outcome<Call> arrived;
    server.async_next_call(arrived);
    return value_of(arrived);
  }
  Sized start_receive(Call& call) {
    Sized received;
    call.async_receive_body(keep(Bytes(call.body_size())), received);
    return received;
  }
  Outcome<> start_reply(Call& call, std::size_t body_size = 0) {
    Outcome<> sent;
    call.async_reply(call.head(), keep(pattern(body_size, number_of(call))), sent);
    return sent;
  }

  void check_reply(const Outcome<Reply>& replied, std::size_t number, std::size_t body_size = 0) {
    const Reply reply = value_of(replied);
    CHECK(text_of(reply.head()) == std::to_string(number));
    CHECK((bytes_of(reply.body()) == pattern(body_size, number)));
  }

  using Bed::check_usable;
  void check_usable() {
    const Outcome<Reply> replied = start_call(999, 20'000);
    Call call = next_call();
    while (number_of(call) != 999) call = next_call();
    CHECK(value_of(start_receive(call)) == 20'000);
    CHECK((memory.back() == pattern(20'000, 999)));
    start_reply(call, 30'000);
    check_reply(replied, 999, 30'000);
  }

  std::list<Bytes> memory;
  CallSocket client;
  CallSocket server;
};

}  // namespace asio_rdma::test
