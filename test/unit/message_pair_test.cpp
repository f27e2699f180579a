// Two message machines: each way of moving, cancelling and ending.

#include "unit/message_pair.hpp"

namespace asio_rdma::test::message_pair {

TEST_CASE("a large message is written in place, and only small buffers beside it are copied") {
  Joined joined;
  const auto& send = joined.send(9 * mebibyte, {16});
  const auto& receive = joined.receive(9 * mebibyte + 1, {16});
  joined.settle();
  CHECK(send.count() == 9 * mebibyte);
  CHECK(has_message(receive, 9 * mebibyte));
  CHECK(joined.sender->statistics().bytes_copied == 16);
  CHECK(joined.receiver->statistics().bytes_copied == 16);
}

TEST_CASE("a low locked-memory limit makes grants smaller, and in the end makes copies") {
  for (const std::size_t limit : {std::size_t{300'000}, std::size_t{0}}) {
    Joined joined({8, 8192, 1000, 64 * mebibyte});
    joined.sender.locked_memory_limit = limit / 2;
    joined.receiver.locked_memory_limit = limit;
    joined.send(mebibyte);
    const auto& receive = joined.receive(mebibyte);
    joined.settle();
    CHECK(has_message(receive, mebibyte));
    CHECK(joined.sender->statistics().bytes_copied == (limit == 0 ? mebibyte : 0));
    CHECK(joined.receiver->statistics().bytes_copied == (limit == 0 ? mebibyte : 0));
  }
}

TEST_CASE("adopted memory is moved by the adapter alone, or not at all") {
  Joined joined;
  auto& send = joined.sender.make(OperationKind::write, pattern(100, 100));
  auto& receive = joined.receiver.make(OperationKind::receive_copy, Bytes(100));
  joined.sender.adopt(asio::buffer(send.bytes));
  joined.receiver.adopt(asio::buffer(receive.bytes));

  SUBCASE("a source without a key") {
    CHECK(joined.sender.start(send).error == error::adopted_memory);
    return;
  }
  joined.sender.add_region(asio::buffer(send.bytes), Use::source);
  SUBCASE("at both ends") {
    joined.receiver.add_region(asio::buffer(receive.bytes), Use::target);
    joined.sender.start(send);
    joined.receiver.start(receive);
    joined.settle();
    CHECK(has_message(receive, 100));
    CHECK(joined.receiver->statistics().bytes_copied == 0);
  }
  SUBCASE("a target without a key, which leaves the message") {
    joined.sender.start(send);
    joined.receiver.start(receive);
    const auto& ordinary = joined.receive(100);
    joined.settle();
    CHECK(receive.error == error::adopted_memory);
    CHECK(has_message(ordinary, 100));
  }
  CHECK(joined.sender->statistics().bytes_copied == 0);
}

TEST_CASE("cancelling an offer that was granted gives its receive the next message") {
  Joined joined;
  auto& cancelled = joined.send(3000);
  joined.send(4000);
  const auto& first = joined.receive(5000);
  const auto& second = joined.receive(5000);
  Joined::drain(joined.sender, joined.receiver);
  CHECK(joined.receiver.pinned() == 7000);

  joined.sender.cancel(&cancelled);
  CHECK(cancelled.error == asio::error::operation_aborted);
  joined.send(1);
  joined.settle();
  CHECK(has_message(first, 4000));
  CHECK(has_message(second, 1));
}

TEST_CASE("an operation whose bytes are on their way gets its real result") {
  Joined joined;
  const auto& send = joined.send(1900);
  const auto& receive = joined.receive(1900);
  Joined::drain(joined.sender, joined.receiver);
  Joined::drain(joined.receiver, joined.sender);
  CHECK(joined.sender->is_midway());
  CHECK(joined.receiver->is_midway());
  joined.sender.cancel(nullptr);
  joined.receiver.cancel(nullptr);
  joined.settle();
  CHECK(send.count() == 1900);
  CHECK(has_message(receive, 1900));
}

TEST_CASE("a cancelled receive is aborted after all if its offer is withdrawn") {
  Joined joined;
  joined.send(3000);
  auto& receive = joined.receive(3000);
  Joined::drain(joined.sender, joined.receiver);
  joined.receiver.cancel(&receive);
  CHECK_FALSE(receive.is_done);
  joined.sender.cancel(nullptr);
  joined.settle();
  CHECK(receive.error == asio::error::operation_aborted);
}

TEST_CASE("skip drops the message whose size was told, and never another") {
  Joined joined;
  auto& large = joined.send(3000);
  joined.send(4000);
  CHECK_FALSE(joined.receiver->skip());
  const auto& size = joined.start(OperationKind::next_size);
  joined.settle();
  CHECK(size.count() == 3000);

  SUBCASE("it is still offered") {}
  SUBCASE("its WITHDRAW is on the way") { joined.sender.cancel(&large); }
  SUBCASE("it has been withdrawn") {
    joined.sender.cancel(&large);
    joined.settle();
  }
  CHECK(joined.receiver->skip());
  CHECK_FALSE(joined.receiver->skip());
  const auto& receive = joined.receive(4000);
  joined.settle();
  CHECK(large.is_done);
  CHECK(has_message(receive, 4000));
  CHECK(joined.sender->statistics().bytes_written == 4000);
}

TEST_CASE("a receiver that stops keeps its grants until the sender has stopped writing") {
  Joined joined;
  const auto& send = joined.send(20 * mebibyte);
  const auto& later = joined.send(1);
  const auto& receive = joined.receive(20 * mebibyte);
  Joined::drain(joined.sender, joined.receiver);
  joined.receiver->shut_down_receiving(asio::error::operation_aborted);
  joined.receiver.advance();
  CHECK_FALSE(receive.is_done);
  joined.settle();
  CHECK(receive.error == asio::error::operation_aborted);
  CHECK(send.error == asio::error::broken_pipe);
  CHECK(later.error == asio::error::broken_pipe);
  CHECK(joined.sender->peer_has_everything() == false);
}

TEST_CASE("two ends that close with sends pending do not wait for each other") {
  Joined joined;
  for (MessageEnd* end : {&joined.sender, &joined.receiver}) {
    for (int count = 0; count < 20; ++count) end->start(end->make(OperationKind::write, Bytes(99)));
    (*end)->shut_down_receiving(asio::error::operation_aborted);
    (*end)->shut_down_sending();
    end->advance();
  }
  joined.settle();
  for (MessageEnd* end : {&joined.sender, &joined.receiver}) {
    CHECK(end->is_idle());
    CHECK((*end)->has_said_goodbye());
  }
}

TEST_CASE("whole messages outlast the sender, and a part of one never arrives") {
  Joined joined;
  joined.sender.send_queue_depth = 3;
  joined.send(100);
  const auto& torn = joined.send(200);
  Joined::drain(joined.sender, joined.receiver);
  error_code ending = asio::error::connection_reset;
  SUBCASE("the connection is lost") { joined.receiver.lose_connection(ending); }
  SUBCASE("the sender closes") {
    joined.sender->abandon_sends(asio::error::operation_aborted);
    CHECK(torn.error == asio::error::operation_aborted);
    joined.settle();
    ending = asio::error::eof;
  }
  CHECK(has_message(joined.receive(200), 100));
  CHECK(joined.receive(200).error == ending);
}

TEST_CASE("two ends with their small receives each send a window before either reads") {
  Joined joined({32, 8192, 131071, mebibyte}, {mebibyte, mebibyte});
  std::array sends{&joined.send(100'000), &joined.receiver.start(joined.receiver.make(
                                              OperationKind::write, pattern(100'000, 100'000)))};
  joined.settle();
  for (const MessageOperation* send : sends) CHECK(send->count() == 100'000);
  CHECK(has_message(joined.receive(100'000), 100'000));
}

TEST_CASE("large receives go back while their messages are unread and the sender is silent") {
  Joined joined({32, 8192, 131071, mebibyte}, {mebibyte, mebibyte});
  joined.receiver.grow(41, 8192);
  joined.settle();
  const std::uint64_t strain = joined.receiver->strain();
  joined.send(8000);
  joined.settle();
  CHECK(joined.receiver->strain() == strain);
  REQUIRE(joined.receiver.has_large_receives());

  joined.receiver.shrink();
  joined.settle();
  CHECK_FALSE(joined.receiver.has_large_receives());
  CHECK(has_message(joined.receive(8000), 8000));
}

TEST_CASE("the counts of frames wrap around") {
  Joined joined;
  for (int count = 0; count < 2200; ++count) {
    joined.send(1999);
    const auto& receive = joined.receive(1999);
    joined.settle();
    REQUIRE(has_message(receive, 1999));
  }
}

}  // namespace asio_rdma::test::message_pair
