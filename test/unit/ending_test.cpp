#include "connection/ending.hpp"

#include <array>

#include "support/checks.hpp"

namespace asio_rdma::detail {

TEST_CASE("how a connection ended decides the error of each kind of operation") {
  using enum Ending::Cause;
  using enum Begun;
  namespace code = asio::error;
  const error_code ok;
  const error_code late = code::timed_out;
  const error_code reset = code::connection_reset;
  const error_code unknown = error::delivery_unknown;
  const error_code aborted = code::operation_aborted;
  const error_code bad = code::bad_descriptor;
  const Ending in_doubt{.cause = peer_left, .delivery_in_doubt = true};
  const Ending unchecked{.cause = disconnected, .delivery_in_doubt = true};
  const Ending lossy{.cause = peer_left, .lost_transfers = true};

  struct Row {
    Ending ending;
    Begun begun;
    error_code transfer, receive, disconnect, wait;
  };
  const std::array<Row, 12> table{{
      {{disconnected}, before_the_end, code::shut_down, code::eof, ok, ok},
      {{disconnected}, after_the_end, code::shut_down, code::eof, ok, ok},
      {{peer_left}, before_the_end, reset, code::eof, ok, ok},
      {lossy, before_the_end, reset, code::eof, reset, ok},
      {lossy, after_the_end, reset, code::eof, reset, ok},
      {in_doubt, before_the_end, reset, code::eof, unknown, ok},
      {in_doubt, after_the_end, reset, code::eof, unknown, ok},
      {unchecked, before_the_end, code::shut_down, code::eof, unknown, ok},
      {{failed, late}, before_the_end, late, late, late, late},
      {{failed, late}, after_the_end, late, late, late, late},
      {{closed}, before_the_end, aborted, aborted, aborted, aborted},
      {{closed}, after_the_end, bad, bad, bad, bad},
  }};
  for (const Row& row : table) {
    INFO("row ", &row - table.data());
    using enum OperationKind;
    for (const OperationKind kind : {send, write, read, fetch_add, compare_swap}) {
      CHECK(error_for(row.ending, kind, row.begun) == row.transfer);
    }
    CHECK(error_for(row.ending, receive_copy, row.begun) == row.receive);
    CHECK(error_for(row.ending, receive_message, row.begun) == row.receive);
    CHECK(error_for(row.ending, disconnect, row.begun) == row.disconnect);
    CHECK(error_for(row.ending, wait_disconnect, row.begun) == row.wait);
  }
}

}  // namespace asio_rdma::detail
