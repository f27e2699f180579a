#include <infiniband/verbs.h>

#include "support/bed.hpp"

namespace asio_rdma::test {
namespace {

/// A server whose connections share four receive buffers.
struct Sharing : Bed {
  static constexpr std::size_t depth = 4;

  struct Ends {
    Connection client;
    Connection server;
  };

  Ends add_client() {
    const Outcome<Connection> accepted;
    acceptor.async_accept(accepted);
    Connection client = value_of(connect(acceptor.local_endpoint(), small_options));
    return {std::move(client), value_of(accepted)};
  }

  /// Holds as many messages at once as there should be buffers.
  void check_all_buffers_posted(Ends& ends) {
    std::vector<Message> held;
    for (std::size_t count = 0; count < depth; ++count) {
      REQUIRE(send(ends.client, asio::buffer(pattern(9, count))).error() == success);
      held.push_back(value_of(receive(ends.server)));
      CHECK(bytes_of(held.back().data()) == pattern(9, count));
    }
  }

  static constexpr ConnectionOptions small_options{.send_depth = 4, .receive_depth = 1};
  Acceptor acceptor{io,
                    {rdma_address(), 0},
                    {.send_depth = 4, .receive_depth = depth, .shared_receive_queue = true}};
  /// Empty on a device that has no shared queues.
  Ends first = rdma_device().limits().max_shared_receive_depth != 0 ? add_client() : Ends();
};

bool lacks_shared_receives() {
  return device_lacks("shared receive queues",
                      rdma_device().limits().max_shared_receive_depth != 0);
}

}  // namespace

TEST_CASE_FIXTURE(Sharing, "connections on a shared queue each get their own messages, in order") {
  if (lacks_shared_receives()) return;
  Ends second = add_client();
  REQUIRE(first.server.native_handle().queue_pair->srq != nullptr);
  CHECK(first.server.native_handle().queue_pair->srq ==
        second.server.native_handle().queue_pair->srq);
  for (int round = 0; round < 5; ++round) {
    send(first.client, asio::buffer("a1", 2));
    send(second.client, asio::buffer("b1", 2));
    send(first.client, asio::buffer("a2", 2));
    CHECK(text_of(value_of(receive(second.server)).data()) == "b1");
    CHECK(text_of(value_of(receive(first.server)).data()) == "a1");
    CHECK(text_of(value_of(receive(first.server)).data()) == "a2");
  }
  send(second.client, asio::buffer("last", 4));
  CHECK(disconnect(second.client).error() == success);
  CHECK(text_of(value_of(receive(second.server)).data()) == "last");
  CHECK(receive(second.server).error() == asio::error::eof);
  check_all_buffers_posted(first);
}

TEST_CASE_FIXTURE(Sharing, "a message that is too large costs the shared queue no buffer") {
  if (lacks_shared_receives()) return;
  Ends second = add_client();
  send(second.client, asio::buffer(Bytes(5000)));
  CHECK(receive(second.server).error() != success);
  check_all_buffers_posted(first);
}

TEST_CASE_FIXTURE(Sharing,
                  "a shared queue has room in each completion queue that it comes to use") {
  if (lacks_shared_receives()) return;
  std::vector<Ends> deep;
  for (int count = 0; count < 3; ++count) {
    Connector connector(io, small_options);
    const Outcome<Connection> connected;
    const Outcome<Connection> accepted;
    connector.async_connect(acceptor.local_endpoint(), connected);
    ConnectRequest request = next_request(acceptor);
    request.options().send_depth = 900;
    request.async_accept(accepted);
    deep.push_back({value_of(connected), value_of(accepted)});
  }
  CHECK(deep[2].server.native_handle().queue_pair->recv_cq !=
        first.server.native_handle().queue_pair->recv_cq);
  for (Ends& ends : deep) check_all_buffers_posted(ends);
}

TEST_CASE_FIXTURE(Sharing, "many connections come and go, and a shared queue stays level" *
                               doctest::timeout(600)) {
  if (lacks_shared_receives()) return;
  const std::string before = settled_resources();
  for (int cycle = 0; cycle < repetitions(1000); ++cycle) {
    Ends ends = add_client();
    REQUIRE(send(ends.client, asio::buffer("unread", 6)).error() == success);
    if (cycle % 2 == 0) REQUIRE(disconnect(ends.client).error() == success);
  }
  check_all_buffers_posted(first);
  CHECK(settled_resources() == before);
}

}  // namespace asio_rdma::test
