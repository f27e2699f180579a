#pragma once

#include <asio_rdma/detail/initiate.hpp>
#include <asio_rdma/message.hpp>
#include <chrono>
#include <cstdint>

namespace asio_rdma::detail {

namespace calls {
class CallState;
struct Exchange;
}  // namespace calls

/// A pending operation of a `CallSocket`, or of one of its `Call`s.
struct CallOperation : Operation {
  enum class Role : std::uint8_t { call, next_call, receive_body, reply, drain };

  void set_segments(Segments buffers) noexcept { segments = buffers; }

  asio::const_buffer head;
  asio::const_buffer body;
  /// Where the peer's body goes.
  Segments segments;
  std::size_t size = 0;
  std::chrono::steady_clock::time_point expiry = std::chrono::steady_clock::time_point::max();

  calls::Exchange* exchange = nullptr;
  /// Counts from 1. An operation without an expiry has 0.
  std::uint32_t place_in_heap = 0;
  Role role = Role::call;
  /// Its outcome is settled. Its handler waits until no piece is moving in its buffers.
  bool is_over = false;
  std::uint8_t moving_pieces = 0;
  /// How often those were found still moving, since the expiry or the cancellation.
  std::uint8_t looks = 0;
};

template <class Result>
struct CallOperationWith : CallOperation {
  Result result{};
};

struct ReplyOperation : CallOperation {
  /// The bytes of a `Call` that was destroyed meanwhile, since `head` may lie in them.
  Message request;
};

}  // namespace asio_rdma::detail
