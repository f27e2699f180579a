#pragma once

#include <asio_rdma/call.hpp>
#include <deque>

#include "call/bodies.hpp"

namespace asio_rdma::detail::calls {

/// This end's calls. An id is taken until the peer's last word on it, even if the call is over: so
/// the peer never has more than its `max_calls`, and no late reply meets another call.
class Caller {
 public:
  Caller(Common& common, std::size_t max_allocation) noexcept
      : common_(common), max_allocation_(max_allocation) {}

  void start(CallOperation& call);
  void on_hello();
  /// Whether nothing of the call has been sent.
  [[nodiscard]] static bool is_unsent(const CallOperation& call) noexcept;
  void give_up(CallOperation& call, error_code error);
  void write_frame(Exchange& exchange, Frame& frame, Now& now);

  // These throw a `Violation`.
  void on_reply(const Header& header, asio::const_buffer frame);
  void on_end(const Header& header);
  void on_fetch(const Header& header) { common_.sender.on_fetch(find(header).outgoing); }
  void on_drain(std::uint64_t taken);

  void on_whole_body(CallOperation& call) noexcept { finish(*call.exchange, {}); }
  void end(error_code error, error_code for_later_ones) noexcept;

  [[nodiscard]] bool has_waiting() const noexcept { return !waiting_.empty(); }
  [[nodiscard]] bool is_idle() const noexcept { return !has_waiting() && open_ == 0; }

 private:
  struct OwnCall : Exchange {
    explicit OwnCall(std::size_t index) noexcept : Exchange(index, true) {}

    bool is_sent = false;
    bool has_large_reply = false;
  };

  void admit();
  OwnCall& find(const Header& header);
  void fetch_body(Exchange& exchange, Received& reply);
  void finish(Exchange& exchange, error_code error) noexcept;
  void free(OwnCall& exchange, error_code error) noexcept;

  Common& common_;
  std::size_t max_allocation_;
  /// By id. They are made as they are needed.
  std::deque<OwnCall> exchanges_;
  List<Exchange> free_;
  OperationQueue<CallOperation> waiting_;
  /// Calls that have an id, and are not over.
  std::size_t open_ = 0;
  std::uint64_t sent_ = 0;
  error_code refusal_;
};

}  // namespace asio_rdma::detail::calls
