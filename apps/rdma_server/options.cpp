#include "common/network_flags.hpp"
#include "common/numbers.hpp"
#include "rdma_server/server.hpp"

namespace programs {

Program describe_server() {
  return {
      .name = "rdma_server",
      .synopsis = "[OPTIONS]",
      .summary =
          "Serves rdma_client's tests, to many clients at once. To any other peer it is an echo "
          "server.\nEach connection counts as a client, and gets a protection domain of its own.",
      .flags =
          {
              {"address", 's', "ADDRESS", "",
               "where to listen, also as ADDRESS:PORT (default everywhere, on IPv4 and IPv6)"},
              device_flag("listen at this device's address"),
              port_flag("the port; 0 picks a free one"),
              {"once", '1', "", "", "exit when the first client has finished"},
              {"max-clients", 0, "COUNT", "4096", "the most clients at once"},
              {"max-client-memory", 0, "SIZE", "512M", "the most memory for one client"},
              {"max-memory", 0, "SIZE", "1G", "the most memory for all clients"},
              {"echo-size", 0, "SIZE", "64k", "the largest message from other peers"},
              {"echo-depth", 0, "COUNT", "8", "the messages that those may have in flight"},
              {"threads", 0, "COUNT", "1", "threads that serve clients, each with a context"},
              {"verbose", 'v', "", "", "log each client"},
              {"json", 'J', "", "", "log each client as JSON, on standard output"},
              poll_flag(),
              trace_flag(),
          },
      .positionals = {},
      .aliases = {device_alias(), {"bind", 'B', "address"}, {"one-off", 0, "once"}},
      .hints = {{"-o -S -C -T -n -D -a -b -q -t --operation_type --qp_type --size --iters "
                 "--duration --bidirectional --tos",
                 "rdma_client chooses the test"},
                {"--address",
                 "-s is where to listen, and may be left out; rdma_client chooses the size"},
                {"-4 -6", "-s 0.0.0.0 listens on IPv4 alone; the default is both"},
                {"-R", "rdma_cm is always used"}},
      .examples =
          "  rdma_server                                 listen on every device\n"
          "  rdma_server -d rxe0                         listen on one\n"
          "  rdma_server -s 192.0.2.1 --once --trace     show one client's handshake\n"
          "  rdma_server --max-clients 8 --max-memory 64M",
  };
}

ServerOptions read_server_options(const Arguments& arguments) {
  arguments.forbid_together("address", "device");
  const Request echo{
      .operation = Operation::send,
      .depth =
          static_cast<std::uint32_t>(arguments.parse("echo-depth", parse_count, 1U, UINT32_MAX)),
      .size = arguments.parse("echo-size", parse_size),
  };
  if (echo.size > max_size(echo.operation)) {
    throw WrongCall("--echo-size: the most is " + format_size(max_size(echo.operation)));
  }
  auto [address, port] = read_host_and_port(arguments, "address", Role::listens);
  return {
      .address = std::move(address),
      .device = arguments.given("device"),
      .port = port,
      .log = arguments.has("json")      ? LogStyle::json
             : arguments.has("verbose") ? LogStyle::verbose
                                        : LogStyle::failures,
      .once = arguments.has("once"),
      .trace = read_trace_style(arguments),
      .threads = arguments.parse("threads", parse_integer, 1U, 1024U),
      .polling = arguments.parse("poll", parse_polling),
      .caps = {.clients = arguments.parse("max-clients", parse_count, 1U, UINT32_MAX),
               .client_memory = arguments.parse("max-client-memory", parse_size),
               .memory = arguments.parse("max-memory", parse_size)},
      .echo = echo,
  };
}

}  // namespace programs
