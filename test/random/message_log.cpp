#include "random/message_log.hpp"

#include <set>

#include "random/expect.hpp"

namespace asio_rdma::test {
namespace {

bool could_be(const SentMessage& sent, const ReceivedMessage& received) {
  if (sent.fate == SentMessage::withheld) return false;
  if (received.is_copy) return same_bytes(sent.is_write ? ByteView() : sent.bytes, received.bytes);
  return sent.is_write == received.is_write && sent.immediate == received.immediate &&
         same_bytes(sent.bytes, received.bytes);
}

bool has_succeeded(const SentMessage& sent) { return sent.fate == SentMessage::succeeded; }

}  // namespace

SentMessage::Fate fate_of(const Attempt& call, error_code error, bool refused) {
  if (!error) return SentMessage::succeeded;
  if (refused || call.after_close) return SentMessage::withheld;
  if (error != asio::error::operation_aborted || !call.cancelled) return SentMessage::unknown;
  return call.cut_by_close ? SentMessage::either : SentMessage::withheld;
}

void expect_ordered_delivery(const std::deque<SentMessage>& sent,
                             const std::vector<ReceivedMessage>& received, bool complete) {
  // Equal messages of uncertain fate can be matched in several ways, so follow all of them.
  std::set<std::size_t> positions{0};
  for (const ReceivedMessage& message : received) {
    std::set<std::size_t> next;
    for (std::size_t position : positions) {
      for (; position < sent.size(); ++position) {
        if (could_be(sent[position], message)) next.insert(position + 1);
        const SentMessage::Fate fate = sent[position].fate;
        if (fate != SentMessage::withheld && fate != SentMessage::either) break;
      }
    }
    expect(!next.empty(), "messages arrive whole, once and in order, and cancelled ones never");
    positions = std::move(next);
  }
  const auto rest = sent.begin() + static_cast<std::ptrdiff_t>(*positions.rbegin());
  expect(!complete || std::none_of(rest, sent.end(), has_succeeded),
         "every message that was delivered comes before eof");
}

void expect_unordered_delivery(const std::deque<SentMessage>& sent,
                               const std::vector<ReceivedMessage>& received, bool complete) {
  std::vector<SentMessage> left(sent.begin(), sent.end());
  std::stable_partition(left.begin(), left.end(), has_succeeded);
  for (const ReceivedMessage& message : received) {
    const auto match = std::find_if(
        left.begin(), left.end(), [&](const SentMessage& each) { return could_be(each, message); });
    expect(match != left.end(), "datagrams arrive whole and once, and cancelled ones never");
    left.erase(match);
  }
  expect(!complete || std::none_of(left.begin(), left.end(), has_succeeded),
         "no datagram is lost while receive buffers are free");
}

}  // namespace asio_rdma::test
