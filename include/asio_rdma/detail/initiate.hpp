#pragma once

#include <asio_rdma/connection_options.hpp>
#include <asio_rdma/detail/handler_operation.hpp>
#include <asio_rdma/post_options.hpp>
#include <concepts>
#include <functional>
#include <memory>
#include <type_traits>
#include <utility>

namespace asio_rdma::detail {

/// Asio's concept holds for nearly any type, so the other optional arguments are ruled out by name.
template <class Token, class... Results>
concept TokenFor =
    !ExecutorOrContext<Token> && !std::same_as<std::remove_cvref_t<Token>, ConnectionOptions> &&
    !std::same_as<std::remove_cvref_t<Token>, PostOptions> &&
    asio::completion_token_for<Token, void(error_code, Results...)>;

template <class Buffers>
concept ConstBuffers = asio::is_const_buffer_sequence<Buffers>::value;

template <class Buffers>
concept MutableBuffers = asio::is_mutable_buffer_sequence<Buffers>::value;

struct NoBuffers {};

/// The kind of operation, not the type, says whether the bytes are written.
inline asio::mutable_buffer as_segment(asio::const_buffer buffer) noexcept {
  return {const_cast<void*>(buffer.data()), buffer.size()};
}

template <class Buffers, class Visitor>
void for_each_segment(const Buffers& buffers, Visitor visit) {
  const auto end = asio::buffer_sequence_end(buffers);
  for (auto position = asio::buffer_sequence_begin(buffers); position != end; ++position) {
    const asio::const_buffer buffer(*position);
    if (buffer.size() != 0) visit(as_segment(buffer));
  }
}

/// Wraps a handler in an operation of type `Base`, and gives that to `Start`. `Io` is an
/// `IoExecutor`, or a reference to that of an object which outlives the initiation.
template <class Io, class Base, class... Results>
class Initiation {
 public:
  using executor_type = asio::any_io_executor;

  explicit Initiation(const IoExecutor& io) noexcept : io_(io) {}

  [[nodiscard]] executor_type get_executor() const noexcept {
    return static_cast<const IoExecutor&>(io_).executor;
  }

  template <class Handler, class Start, class Buffers>
  void operator()(Handler&& handler, const Start& start, const Buffers& buffers) const {
    if constexpr (std::same_as<Buffers, NoBuffers>) {
      start(Node<Handler, Fixed<0>>::make(std::forward<Handler>(handler), io_));
    } else if constexpr (std::convertible_to<Buffers, asio::const_buffer>) {
      const asio::const_buffer only(buffers);
      auto& node = Node<Handler, Fixed<1>>::make(std::forward<Handler>(handler), io_);
      node.set_segments({std::construct_at(node.segment_storage(), as_segment(only)),
                         only.size() != 0 ? 1U : 0U});
      node.size = only.size();
      start(node);
    } else {
      std::size_t count = 0;
      for_each_segment(buffers, [&](asio::mutable_buffer) { ++count; });
      auto& node = Node<Handler, std::size_t>::make(std::forward<Handler>(handler), io_, count);
      asio::mutable_buffer* next = node.segment_storage();
      node.set_segments({next, count});
      for_each_segment(buffers, [&](asio::mutable_buffer segment) {
        std::construct_at(next++, segment);
        node.size += segment.size();
      });
      start(node);
    }
  }

 private:
  template <class Handler, class Count>
  using Node = HandlerOperation<Base, std::decay_t<Handler>, Count, Results...>;

  Io io_;
};

/// The body of every `async_` function. `start` holds the arguments by value, and runs only when
/// the token launches the operation.
template <class Base, class... Results, class Token, class Start, class Buffers = NoBuffers>
auto initiate(const IoExecutor& io, Token&& token, Start&& start, const Buffers& buffers = {}) {
  return asio::async_initiate<Token, void(error_code, Results...)>(
      Initiation<std::reference_wrapper<const IoExecutor>, Base, Results...>(io), token,
      std::forward<Start>(start), buffers);
}

/// The same for an object that may be gone before the token launches the operation.
template <class Base, class... Results, class Token, class Start>
auto initiate_detached(const IoExecutor& io, Token&& token, Start&& start) {
  return asio::async_initiate<Token, void(error_code, Results...)>(
      Initiation<IoExecutor, Base, Results...>(io), token, std::forward<Start>(start), NoBuffers());
}

}  // namespace asio_rdma::detail
