#include "rdma_client/options.hpp"

#include <doctest/doctest.h>

#include "common/numbers.hpp"

using namespace programs;

namespace {

ClientOptions read_call(std::vector<const char*> words) {
  words.insert(words.begin(), "rdma_client");
  return read_client_options(
      Arguments(describe_client(), static_cast<int>(words.size()), words.data()));
}

}  // namespace

TEST_CASE("the habits of other tools work as aliases") {
  const ClientOptions options = read_call({"node7", "-n", "5", "-t", "6", "-q", "7", "-o", "READ"});
  CHECK(options.host == "node7");
  CHECK(options.count == 5);
  CHECK(options.depth == 6);
  CHECK(options.connections == 7);
  CHECK(options.operation == Operation::read);
}

TEST_CASE("python_rdma_test's long flags work as aliases") {
  const ClientOptions options = read_call({"--ib_dev",   "rxe0", "--operation_type", "write",
                                           "--qp_type",  "rc",   "--size",           "13",
                                           "--iters",    "2",    "--tx_depth",       "3",
                                           "--rx_depth", "4",    "--inline_size",    "0",
                                           "--sg_depth", "6",    "--port=18515",     "--use_cm",
                                           "node7"});
  CHECK(options.host == "node7");
  CHECK(options.device == "rxe0");
  CHECK(options.operation == Operation::write);
  CHECK_FALSE(options.datagrams);
  CHECK(options.sizes.at(0) == 13);
  CHECK(options.count == 2);
  CHECK(options.depth == 3);
  CHECK(options.receive_depth == 4);
  CHECK(options.tuning.max_inline_size == 0);
  CHECK(options.tuning.max_segments == 6);
  CHECK(options.port == 18515);
  CHECK(read_call({"--qp_type", "UD"}).datagrams);
}

TEST_CASE("no more echoes are in flight than there are receives") {
  CHECK(read_call({"-t", "16", "-r", "4"}).request_for(1).depth == 4);
  CHECK(read_call({"-t", "16", "-r", "4", "-o", "read"}).request_for(1).depth == 16);
}

TEST_CASE("a duration lifts the default count, but not a given one") {
  CHECK(read_call({}).count == 1000);
  CHECK_FALSE(read_call({"-D", "1"}).count);
  CHECK(read_call({"-D", "1", "-C", "5"}).count == 5);
}

TEST_CASE("a call that contradicts itself or passes a limit is wrong") {
  const std::vector<std::vector<const char*>> calls{{"-C", "1", "-n", "2"},
                                                    {"a", "b"},
                                                    {"a", "-s", "b"},
                                                    {"-C", "0"},
                                                    {"--depth", "0"},
                                                    {"-p", "65536"},
                                                    {"-S", "4097k"},
                                                    {"-o", "read", "-S", "257M"},
                                                    {"-S", "64,"},
                                                    {"-I", "nobody"},
                                                    {"-o", "juggle"},
                                                    {"-S"},
                                                    {"-T", "uc"},
                                                    {"-T", "ud", "-o", "connect"},
                                                    {"-r", "0"},
                                                    {"-G", "0"},
                                                    {"-d", "rxe0", "-I", "::1"}};
  for (const auto& call : calls) CHECK_THROWS_AS(read_call(call), WrongCall);
}

TEST_CASE("the depth is lowered only where operations need memory of their own") {
  const ClientOptions checked = read_call({"-o", "write", "-t", "128"});
  CHECK(checked.request_for(mebibyte).depth == 128);
  CHECK(checked.request_for(4 * mebibyte).depth == 64);
  CHECK(checked.request_for(256 * mebibyte).depth == 1);

  const ClientOptions unchecked = read_call({"-o", "write", "-t", "128", "--no-verify"});
  CHECK(unchecked.request_for(256 * mebibyte).depth == 128);
  CHECK(unchecked.request_for(256 * mebibyte).slots() == 1);

  CHECK(read_call({"-t", "128", "-q", "4"}).request_for(4 * mebibyte).depth == 8);
}
