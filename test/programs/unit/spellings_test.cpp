// Each program's flags, as those who know iperf3, perftest and nc type them.

#include "call.hpp"
#include "rdma_cat/relay.hpp"
#include "rdma_client/options.hpp"
#include "rdma_server/server.hpp"

using namespace programs;
using namespace std::chrono_literals;

namespace {

ClientOptions client_call(const std::string& line) {
  return read_client_options(arguments_of(describe_client(), line));
}

ServerOptions server_call(const std::string& line) {
  return read_server_options(arguments_of(describe_server(), line));
}

RelayOptions cat_call(const std::string& line) {
  return read_cat_options(arguments_of(describe_cat(), line));
}

}  // namespace

TEST_CASE("a host and a port are taken in every usual form, by each program") {
  struct Form {
    std::string line, host;
    std::uint16_t port;
  };
  for (const Form& form : std::vector<Form>{{"node7", "node7", 7471},
                                            {"node7:9000", "node7", 9000},
                                            {"node7 9000", "node7", 9000},
                                            {"node7:9000 -p 9000", "node7", 9000},
                                            {"-s 192.0.2.1:9000", "192.0.2.1", 9000},
                                            {":9000", "127.0.0.1", 9000},
                                            {"2001:db8::1", "2001:db8::1", 7471},
                                            {"2001:db8::1:9000", "2001:db8::1:9000", 7471},
                                            {"[2001:db8::1]", "2001:db8::1", 7471},
                                            {"[2001:db8::1]:9000", "2001:db8::1", 9000},
                                            {"[fe80::1%eth0]:9000", "fe80::1%eth0", 9000},
                                            {"[::]:9000", "::", 9000}}) {
    CAPTURE(form.line);
    CHECK(client_call(form.line).host == form.host);
    CHECK(client_call(form.line).port == form.port);
    CHECK(cat_call(form.line).host == form.host);
    CHECK(cat_call(form.line).port == form.port);
  }
  CHECK(server_call("-s [::1]:0").address == "::1");
  CHECK(server_call("-s [::1]:0").port == 0);
  CHECK(server_call("").address.empty());
}

TEST_CASE("a host or a port that is garbled, or given in two ways, is a wrong call") {
  check_wrong_call(client_call, "node7:9000 -p 9001", "twice, as 9000 and 9001");
  check_wrong_call(cat_call, "node7:9000 9001", "twice, as 9000 and 9001");
  check_wrong_call(cat_call, "node7 9000 more", "unexpected argument 'more'");
  for (const char* line : {"node7:", "node7:0", "node7:65536", "node7:http", "[::1]:"}) {
    check_wrong_call(client_call, line, "from 1 to 65535");
  }
  for (const char* line : {"[::1", "::1]:1", "[]", "[::1]9000", "4096:1"}) {
    check_wrong_call(client_call, line, "not a name or an address");
  }
}

TEST_CASE("a range of sizes doubles, and ends with its last") {
  using Sizes = std::vector<std::uint64_t>;
  for (const char* line : {"-S 512-4k", "-S 512:4k", "-S 512..4KiB"}) {
    CHECK(client_call(line).sizes == Sizes{512, 1024, 2048, 4096});
  }
  CHECK(client_call("-S 0-3,100,1k-1k").sizes == Sizes{0, 1, 2, 3, 100, 1024});
  CHECK(client_call("-S ALL").sizes.size() == 23);
  check_wrong_call(client_call, "-S 4k-64", "begins with its smallest");
  check_wrong_call(client_call, "-S 64-5M", "the most for send is 4 MiB");
  check_wrong_call(client_call, "-S 64-", "not a size");
}

TEST_CASE("the client's times and counts take units") {
  const ClientOptions options = client_call("-D 1s -n 1k -i 250ms -P 2k");
  CHECK(options.duration == 1s);
  CHECK(options.count == 1000);
  CHECK(options.interval == 250ms);
  CHECK(options.connections == 2000);
  CHECK(client_call("--time 2min").duration == 120s);
  check_wrong_call(client_call, "--interval 1ms", "the least is 10ms");
}

TEST_CASE("--tos and --timeout reach the connection") {
  const auto connection = [](const std::string& line) {
    return client_call(line).connection_options({});
  };
  CHECK(connection("").tuning.type_of_service == 0);
  CHECK(connection("--tos 104").tuning.type_of_service == 104);
  CHECK(connection("--tos 0x68").tuning.type_of_service == 104);
  for (const char* line : {"--tos 256", "--tos 0x100", "--tos 0x", "--tos 0x1g"}) {
    check_wrong_call(client_call, line, "--tos: ");
  }
  CHECK(connection("").connect_timeout == 10s);
  CHECK(connection("").send_timeout == 30s);
  CHECK(connection("--timeout 2").connect_timeout == 2s);
  CHECK(connection("--timeout 2").send_timeout == 2s);
}

TEST_CASE("a bidirectional test gives each writer or reader a partner") {
  for (const std::string flag : {"-b", "--bidir", "--bidirectional"}) {
    CHECK(client_call(flag + " node7").bidirectional);
  }
  CHECK(client_call("-b -q 3").connections == 3);
  CHECK(client_call("-b -q 3 -o write").connections == 6);
  check_wrong_call(client_call, "-b -o fetch-add", "is for send, write and read");
}

TEST_CASE("a large message is tried only where the size was left to its default") {
  CHECK(client_call("").tries_large_message);
  CHECK(client_call("-o read").tries_large_message);
  for (const char* line : {"-S 64", "-T ud", "-o connect", "-o fetch-add"}) {
    CHECK_FALSE(client_call(line).tries_large_message);
  }
}

TEST_CASE("rdma_cat takes nc's flags") {
  const RelayOptions listener = cat_call("-l 9000");
  CHECK((listener.listen && listener.host.empty() && listener.port == 9000));
  CHECK(cat_call("-l ::1 9000").host == "::1");
  CHECK(cat_call("-lp 9000").port == 9000);
  CHECK(cat_call("-lk 0").keep_listening);
  const RelayOptions prober = cat_call("-zvw 2s node7 9000");
  CHECK((prober.connect_only && prober.verbose));
  CHECK(prober.idle_timeout == 2s);
  CHECK(prober.stream.connect_timeout == 2s);
  check_wrong_call(cat_call, "-k node7", "-k needs -l");
  check_wrong_call(cat_call, "-p 0", "--port: ");
  check_wrong_call(cat_call, "-l -z", "not both");
}

TEST_CASE("the server's flags choose its log") {
  CHECK(server_call("").log == LogStyle::failures);
  CHECK(server_call("-v").log == LogStyle::verbose);
  CHECK(server_call("-v --json").log == LogStyle::json);
  CHECK(server_call("-1 -J").once);
  CHECK(server_call("-B ::1").address == "::1");
}

TEST_CASE("another tool's flag gets the hint that fits the program") {
  for (const char* line : {"-s 65536", "node7 -s 65536", "-s 64k node7", "node7 -l 64k"}) {
    check_wrong_call(client_call, line, "the size is -S");
  }
  check_wrong_call(client_call, "-s", "to serve, run rdma_server");
  check_wrong_call(client_call, "-c node7", "needs no flag");
  check_wrong_call(client_call, "-t 10s", "the duration is -D");
  check_wrong_call(client_call, "-I 64", "--inline-size");
  check_wrong_call(client_call, "-u", "-T ud");
  check_wrong_call(client_call, "-R", "-o read");
  check_wrong_call(client_call, "-a", "-S all");
  for (const char* line : {"--mtu 1", "--gid_index 1", "--sl=1"}) {
    check_wrong_call(client_call, line, "use rdma_pingpong");
  }
  check_wrong_call(server_call, "-s", "may be left out");
  check_wrong_call(server_call, "-s 65536", "rdma_client chooses the size");
  check_wrong_call(server_call, "-s 4096", "rdma_client chooses the size");
  check_wrong_call(server_call, "-D 10", "rdma_client chooses the test");
  check_wrong_call(cat_call, "9000", "give HOST PORT");
  check_wrong_call(cat_call, "-N node7", "not needed");
}
