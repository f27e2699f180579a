#pragma once

#include <deque>
#include <optional>

#include "random/actor.hpp"

namespace asio_rdma::test {

/// A message as its sender knows it.
struct SentMessage {
  enum Fate {
    unknown,  ///< It failed, and may still have been carried out.
    succeeded,
    withheld,  ///< It was cancelled or refused, and so had no effect.
    either,    ///< It was cancelled and then its object closed: `unknown` or `withheld`.
  };

  ByteView bytes;
  std::optional<std::uint32_t> immediate{};
  bool is_write = false;
  Fate fate = unknown;
};

/// What the result of `call` says of its message. `refused` is for the errors that promise no
/// effect.
SentMessage::Fate fate_of(const Attempt& call, error_code error, bool refused);

/// A message as its receiver saw it.
struct ReceivedMessage {
  Bytes bytes;
  std::optional<std::uint32_t> immediate{};
  bool is_write = false;
  /// A copying receive tells neither the immediate data nor anything of a write.
  bool is_copy = false;
};

/// Expects that `received` is the start of `sent`, less what was withheld. With `complete`, it must
/// also have every message that succeeded.
void expect_ordered_delivery(const std::deque<SentMessage>& sent,
                             const std::vector<ReceivedMessage>& received, bool complete);

/// The same for datagrams, which may come in any order but not twice.
void expect_unordered_delivery(const std::deque<SentMessage>& sent,
                               const std::vector<ReceivedMessage>& received, bool complete);

}  // namespace asio_rdma::test
