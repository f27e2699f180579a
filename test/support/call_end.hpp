#pragma once

#include <functional>
#include <list>

#include "call/protocol.hpp"
#include "internals.hpp"

namespace asio_rdma::test {

/// One end of `CallSocket`'s protocol with its program's operations, and a clock of its own. Each
/// operation's memory is freed as it completes, so a sanitizer sees any later use.
class CallEnd {
 public:
  using Text = std::vector<char>;
  using Held = std::list<detail::ReceivedPointer>;
  using Role = detail::CallOperation::Role;

  struct Pending {
    [[nodiscard]] detail::CallOperation& operation() {
      if (role == Role::call) return call;
      if (role == Role::next_call) return next_call;
      return role == Role::reply ? static_cast<detail::CallOperation&>(reply) : receive;
    }

    Role role;
    Text head{}, body{}, room{};
    std::array<asio::mutable_buffer, 2> segments{};
    detail::CallOperationWith<Reply> call{};
    detail::CallOperationWith<Call> next_call{};
    detail::CallOperationWith<std::size_t> receive{};
    detail::ReplyOperation reply{};
  };

  CallEnd(const CallOptions& options, std::size_t max_message_size, std::uint64_t nonce)
      : protocol(options, max_message_size, nonce) {}

  void call(Text head, Text body, std::size_t room, detail::Clock::duration timeout) {
    Pending& added = add({Role::call, std::move(head), std::move(body), Text(room)},
                         detail::expiry(time, timeout));
    protocol.caller().start(added.call);
  }
  void next_call() {
    detail::calls::Now now(time);
    protocol.callee().start_next_call(add({Role::next_call}, detail::never).next_call, now);
  }
  void receive_body(const detail::Received& request, std::size_t room) {
    Pending& added =
        add({Role::receive_body, text_of(request.head), {}, Text(room)}, request.deadline);
    protocol.callee().start_receive(request, added.receive);
  }
  void reply(const detail::Received& request, Text body) {
    Pending& added = add({Role::reply, text_of(request.head), std::move(body)}, request.deadline);
    protocol.callee().start_reply(request, added.reply);
  }
  void drop(Held::iterator request) {
    protocol.callee().drop(*request);
    held.erase(request);
  }
  void cancel(std::size_t index, bool effects_allowed) {
    detail::calls::Now now(time);
    protocol.cancel(nth(pending, index)->operation(), effects_allowed, now);
  }
  /// False if the socket would be aborted.
  bool pass(detail::Clock::duration duration) {
    detail::calls::Now now(time += duration);
    return protocol.expire(now);
  }

  Text begin_send() {
    detail::calls::Now now(time);
    return text_of(protocol.begin_send(now));
  }
  /// False if one is pending already.
  bool begin_receive() {
    if (std::exchange(is_receiving_, true)) return false;
    room_ = protocol.expects_frame() ? detail::Segments() : protocol.begin_piece();
    return true;
  }
  [[nodiscard]] bool is_about_to_skip() const {
    return is_receiving_ && !protocol.expects_frame() && room_.empty();
  }
  void recall_receive() {
    is_receiving_ = false;
    protocol.on_receive_recalled();
  }
  void take(const Text& bytes) {
    begin_receive();
    is_receiving_ = false;
    detail::calls::Now now(time);
    if (protocol.expects_frame()) return protocol.on_frame(asio::buffer(bytes), now);
    asio::buffer_copy(room_, asio::buffer(bytes));
    protocol.on_piece(bytes.size());
  }

  /// Shows each operation that has completed to `check`, and frees it.
  void collect(const std::function<void(Pending&)>& check) {
    for (auto& completed = protocol.pending().completed(); !completed.empty();) {
      const auto done = std::ranges::find(pending, &completed.pop(),
                                          [](Pending& each) { return &each.operation(); });
      check(*done);
      if (done->role == Role::next_call && !done->next_call.error) {
        held.push_back(std::move(detail::Internals::received(done->next_call.result)));
      }
      pending.erase(done);
    }
  }

  static Text text_of(asio::const_buffer bytes) {
    const auto* const first = static_cast<const char*>(bytes.data());
    return {first, first + bytes.size()};
  }
  template <class List>
  static typename List::iterator nth(List& list, std::size_t index) {
    return std::next(list.begin(), static_cast<std::ptrdiff_t>(index % list.size()));
  }

  detail::Clock::time_point time;
  std::list<Pending> pending;
  Held held;
  detail::calls::Protocol protocol;

 private:
  Pending& add(Pending made, detail::Clock::time_point expiry) {
    Pending& added = pending.emplace_back(std::move(made));
    detail::CallOperation& operation = added.operation();
    operation.role = added.role;
    operation.head = asio::buffer(added.head);
    operation.body = asio::buffer(added.body);
    operation.expiry = expiry;
    operation.size = added.room.size();
    const std::size_t first = added.role == Role::call ? operation.size : (operation.size + 1) / 2;
    added.segments = {asio::buffer(added.room, first), asio::buffer(added.room) + first};
    operation.set_segments({added.segments.data(), first == 0                ? 0U
                                                   : first == operation.size ? 1U
                                                                             : 2U});
    protocol.pending().reserve();
    protocol.pending().add(operation);
    return added;
  }

  bool is_receiving_ = false;
  detail::Segments room_;
};

}  // namespace asio_rdma::test
