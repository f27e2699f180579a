#pragma once

#include <functional>
#include <list>
#include <memory>
#include <unordered_map>

#include "setup/listener.hpp"

namespace asio_rdma::detail {

/// An acceptor's pending accepts, each with the context that it names. A part of an `IoObject`.
class AcceptQueue {
 public:
  /// Makes the program's object of a handshake's result, and gives the operation's error.
  using Adopt = std::function<error_code(SetupResult)>;

  /// Connections that share a receive queue belong to one context from their start.
  AcceptQueue(IoObject& owner, bool connections_can_move) noexcept
      : owner_(owner), connections_can_move_(connections_can_move) {}

  void push(Operation& operation, std::shared_ptr<Engine> wanted, Adopt adopt) noexcept;
  void cancel(Cancellation which) noexcept;
  void complete_all(error_code error) noexcept;
  /// Each accept gets a closed object that has the diagnostic.
  void fail_all(const Failure& failure);
  [[nodiscard]] bool empty() const noexcept { return accepts_.empty(); }

  /// Gives the finished handshakes of `listener` to the accepts, and has it begin more. The
  /// reference must last as long as the owner, but may become empty.
  void serve(std::optional<Listener>& listener);

  // For an owner that finds the connections itself.

  [[nodiscard]] Listener::Demand demand() const;
  /// The engine that the first accept names. Null if none is pending.
  [[nodiscard]] std::shared_ptr<Engine> next_wanted() const {
    return accepts_.empty() ? nullptr : accepts_.front().wanted;
  }
  /// Has the first accept adopt `result`, and gives its error. It stays pending.
  error_code offer(SetupResult result) const {
    error_code error;
    const auto thrown = failure_of([&] { error = accepts_.front().adopt(std::move(result)); });
    return thrown ? thrown->code() : error;
  }
  void complete_next(error_code error) noexcept { complete(accepts_.begin(), error); }

 private:
  struct Accept {
    Operation* operation;
    std::shared_ptr<Engine> wanted;
    Adopt adopt;
  };

  /// The engine whose lock the next hand-over needs too. Null if there is nothing to hand over.
  [[nodiscard]] std::shared_ptr<Engine> next_target(std::optional<Listener>& listener) const;
  void hand_over(Listener& listener);
  void complete(std::list<Accept>::iterator accept, error_code error) noexcept;

  IoObject& owner_;
  std::list<Accept> accepts_;
  std::unordered_map<const Operation*, std::list<Accept>::iterator> by_operation_;
  bool connections_can_move_;
  std::size_t accepts_begun_ = 0;
  bool has_named_another_context_ = false;
  bool awaits_other_lock_ = false;
};

}  // namespace asio_rdma::detail
