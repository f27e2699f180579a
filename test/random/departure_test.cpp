#include "support/departure.hpp"
#include "random/round.hpp"

namespace asio_rdma::test {
namespace {

template <class Socket>
void play_departure(Round& round) {
  Dice& dice = round.dice();
  const MessageOptions messages;
  check_departure<Socket>(
      {.way = static_cast<int>(dice.below(Departure::way_count)),
       .send_size = 1 + dice.size(is_stream<Socket> ? 30'000 : messages.frame_size - 1),
       .sends = dice.between(1, is_stream<Socket> ? 400 : messages.window * 3 / 4),
       .leaves_bytes_unread = dice.one_in(5)});
}

}  // namespace

TEST_CASE_TEMPLATE("a late reader misses nothing after any writes and any ending", Socket, Stream,
                   MessageSocket) {
  if (!play_departing_process<Socket>()) play_rounds(play_departure<Socket>);
}

}  // namespace asio_rdma::test
