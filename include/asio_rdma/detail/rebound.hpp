#pragma once

#include <asio_rdma/detail/connect_walk.hpp>
#include <asio_rdma/detail/executor.hpp>
#include <asio_rdma/endpoint.hpp>
#include <string_view>
#include <utility>

namespace asio_rdma::detail {

template <class Executor>
using DefaultToken =
    std::conditional_t<std::is_void_v<asio::default_completion_token_t<Executor>>, asio::deferred_t,
                       asio::default_completion_token_t<Executor>>;

/// What `rebind_executor` gives: the same object, with another type of executor. Its use is to
/// change the default token, as `use_awaitable_t<>::as_default_on_t` does.
template <class Base, class Executor>
class Rebound : public Base {
 public:
  using executor_type = Executor;
  using Base::Base;

  /// Implicit, as between Asio's sockets.
  Rebound(Base&& other) noexcept : Base(std::move(other)) {}

  [[nodiscard]] executor_type get_executor() const {
    const asio::any_io_executor any = Base::get_executor();
    if constexpr (std::is_constructible_v<Executor, const asio::any_io_executor&>) {
      return Executor(any);
    } else {
      if (any.target_type() != typeid(Executor)) throw asio::execution::bad_executor();
      return *any.template target<Executor>();
    }
  }
};

template <class Base, class Executor>
class ReboundStream : public Rebound<Base, Executor> {
  using Default = DefaultToken<Executor>;

 public:
  using lowest_layer_type = ReboundStream;
  using Rebound<Base, Executor>::Rebound;

  [[nodiscard]] ReboundStream& lowest_layer() noexcept { return *this; }
  [[nodiscard]] const ReboundStream& lowest_layer() const noexcept { return *this; }
  [[nodiscard]] ReboundStream& socket() noexcept { return *this; }
  [[nodiscard]] const ReboundStream& socket() const noexcept { return *this; }

  template <class Token = Default>
  auto async_connect(const Endpoint& server, Token&& token = {}) {
    return Base::async_connect(server, std::forward<Token>(token));
  }
  template <class Token = Default>
  auto async_connect(std::string_view host, std::string_view service, Token&& token = {}) {
    return Base::async_connect(host, service, std::forward<Token>(token));
  }
  template <EndpointSequence Endpoints, class... Rest>
  auto async_connect(const Endpoints& endpoints, Rest&&... rest) {
    if constexpr ((ConnectCondition<Rest, IteratorOf<Endpoints>> && ...)) {
      return Base::async_connect(endpoints, std::forward<Rest>(rest)..., Default());
    } else {
      return Base::async_connect(endpoints, std::forward<Rest>(rest)...);
    }
  }
  template <EndpointIterator Iterator, class... Rest>
  auto async_connect(Iterator first, Iterator end, Rest&&... rest) {
    if constexpr ((ConnectCondition<Rest, Iterator> && ...)) {
      return Base::async_connect(first, end, std::forward<Rest>(rest)..., Default());
    } else {
      return Base::async_connect(first, end, std::forward<Rest>(rest)...);
    }
  }
  template <class Buffers, class Token = Default>
  auto async_read_some(const Buffers& buffers, Token&& token = {}) {
    return Base::async_read_some(buffers, std::forward<Token>(token));
  }
  template <class Buffers, class... Rest>
  auto async_receive(const Buffers& buffers, Rest&&... rest) {
    if constexpr ((std::convertible_to<Rest, asio::socket_base::message_flags> && ...)) {
      return Base::async_receive(buffers, rest..., Default());
    } else {
      return Base::async_receive(buffers, std::forward<Rest>(rest)...);
    }
  }
  template <class Buffers, class Token = Default>
  auto async_write_some(const Buffers& buffers, Token&& token = {}) {
    return Base::async_write_some(buffers, std::forward<Token>(token));
  }
  template <class Buffers, class... Rest>
  auto async_send(const Buffers& buffers, Rest&&... rest) {
    if constexpr ((std::convertible_to<Rest, asio::socket_base::message_flags> && ...)) {
      return Base::async_send(buffers, rest..., Default());
    } else {
      return Base::async_send(buffers, std::forward<Rest>(rest)...);
    }
  }
  template <class Token = Default>
  auto async_wait(asio::socket_base::wait_type what, Token&& token = {}) {
    return Base::async_wait(what, std::forward<Token>(token));
  }
  template <class Token = Default>
  auto async_close(Token&& token = {}) {
    return Base::async_close(std::forward<Token>(token));
  }
};

/// An argument of an accept that is not its token.
template <class T, class Peer>
concept AcceptArgument = ExecutorOrContext<T> || std::derived_from<std::remove_cvref_t<T>, Peer> ||
    std::same_as<std::remove_cvref_t<T>, Endpoint>;

template <class Base, class Peer, class Executor>
class ReboundAcceptor : public Rebound<Base, Executor> {
 public:
  using Rebound<Base, Executor>::Rebound;

  template <class Token = DefaultToken<Executor>>
  auto async_wait(asio::socket_base::wait_type what, Token&& token = {}) {
    return Base::async_wait(what, std::forward<Token>(token));
  }
  template <class... Arguments>
  auto async_accept(Arguments&&... arguments) {
    if constexpr ((AcceptArgument<Arguments, Peer> && ...)) {
      return Base::async_accept(std::forward<Arguments>(arguments)..., DefaultToken<Executor>());
    } else {
      return Base::async_accept(std::forward<Arguments>(arguments)...);
    }
  }
};

}  // namespace asio_rdma::detail
