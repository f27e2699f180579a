#pragma once

#include <array>
#include <asio_rdma/detail/destination.hpp>
#include <asio_rdma/error.hpp>
#include <memory>
#include <span>

namespace asio_rdma::detail {

template <class T>
concept EndpointIterator = !EndpointSequence<T> && requires(T position) {
  { *position } -> std::convertible_to<Endpoint>;
  ++position;
};

template <class Condition, class Iterator>
concept JudgesEndpoint = requires(Condition& condition, const error_code& error, Iterator next) {
  { condition(error, *next) } -> std::same_as<bool>;
};

/// Asio's older kind of condition gives the iterator to try next.
template <class Condition, class Iterator>
concept ConnectCondition = JudgesEndpoint<std::decay_t<Condition>, Iterator> ||
    requires(std::decay_t<Condition>& condition, const error_code& error, Iterator next) {
  { condition(error, next) } -> std::same_as<Iterator>;
};

template <class Endpoints>
using IteratorOf = decltype(std::begin(std::declval<const Endpoints&>()));

struct AnyEndpoint {
  bool operator()(const error_code& /*error*/, const Endpoint& /*next*/) const { return true; }
};

/// Tries one endpoint after another, as a condition allows, for the blocking and the asynchronous
/// connects alike.
template <class Iterator, class Condition>
class ConnectWalk {
 public:
  ConnectWalk(Iterator first, Iterator end, Condition condition)
      : next_(first), end_(end), condition_(std::move(condition)) {}

  /// What to connect to after an attempt that gave `error`. Connecting to none gives `not_found`.
  std::span<const Endpoint> choose(const error_code& error) {
    if constexpr (JudgesEndpoint<Condition, Iterator>) {
      while (next_ != end_ && !condition_(error, *next_)) ++next_;
    } else if (next_ != end_) {
      next_ = condition_(error, next_);
    }
    if (next_ == end_) return {};
    chosen_ = *next_;
    return {&chosen_, 1};
  }

  /// Whether there is more to try. A stream that has been closed meanwhile stays so.
  bool goes_on(const error_code& error, bool is_open) {
    if (!error || next_ == end_) return false;
    next_ = is_open && error != asio::error::operation_aborted ? std::next(next_) : end_;
    return next_ != end_;
  }

  /// The `Iterator` or the `Endpoint` that was reached.
  template <class Result>
  [[nodiscard]] Result result() const {
    if constexpr (std::same_as<Result, Endpoint>) {
      return next_ != end_ ? chosen_ : Endpoint();
    } else {
      return next_;
    }
  }

  template <class Result, class Socket>
  Result connect(Socket& socket, error_code& error) {
    error.clear();
    do {
      socket.connect(choose(error), error);
    } while (goes_on(error, socket.is_open()));
    return result<Result>();
  }

  /// `owner` keeps what the iterators point into.
  template <class Result, class Socket, class Token>
  auto async_connect(Socket& socket, std::shared_ptr<const void> owner, Token&& token) && {
    auto step = [&socket, walk = std::move(*this), owner = std::move(owner), has_begun = false](
                    auto& self, error_code error = {}, const Endpoint& /*reached*/ = {}) mutable {
      if (!std::exchange(has_begun, true)) {
        self.reset_cancellation_state(asio::enable_partial_cancellation());
      } else {
        const auto cancelled = self.get_cancellation_state().cancelled();
        if (error && cancelled != asio::cancellation_type::none) {
          error = asio::error::operation_aborted;
        }
        if (!walk.goes_on(error, socket.is_open())) {
          return self.complete(error, walk.template result<Result>());
        }
      }
      const std::span<const Endpoint> next = walk.choose(error);
      socket.async_connect(next, std::move(self));
    };
    return asio::async_compose<Token, void(error_code, Result)>(std::move(step), token, socket);
  }

 private:
  Iterator next_;
  Iterator end_;
  Condition condition_;
  Endpoint chosen_;
};

}  // namespace asio_rdma::detail
