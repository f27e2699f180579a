#pragma once

#include <asio_rdma/detail/initiate.hpp>
#include <chrono>
#include <cstdint>
#include <memory>

namespace asio_rdma::detail {

namespace calls {
class CallState;
struct Exchange;
}  // namespace calls

/// A call or a reply as it arrived, in one block. Its head and a small body follow it.
struct Received {
  struct Free {
    void operator()(Received* received) const noexcept;
  };

  std::size_t block_size;
  asio::const_buffer head;
  /// Of a call with a large body, only the size is set.
  asio::mutable_buffer body;
  /// For a reply's large body.
  std::unique_ptr<std::byte[]> storage{};  // NOLINT(modernize-avoid-c-arrays): a vector zeroes.

  // The rest is a call's.
  std::shared_ptr<calls::CallState> state{};
  std::chrono::steady_clock::time_point deadline{};
  /// Together they name the call: how many came before it, and its place.
  std::uint64_t number = 0;
  std::uint16_t id = 0;
  /// The socket must hear of the end of the program's `Call`.
  bool needs_drop = false;
};
using ReceivedPointer = std::unique_ptr<Received, Received::Free>;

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
  ReceivedPointer request;
};

}  // namespace asio_rdma::detail
