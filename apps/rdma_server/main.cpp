#include "common/command_line.hpp"
#include "common/network_flags.hpp"
#include "common/numbers.hpp"
#include "rdma_server/server.hpp"

namespace programs {
namespace {

Program describe_program() {
  const std::string client_chooses = "rdma_client chooses the test";
  return {
      .name = "rdma_server",
      .synopsis = "[OPTIONS]",
      .summary =
          "Serves rdma_client's tests, to many clients at once. To any other peer it is an echo "
          "server.\nEach connection counts as a client, and gets a protection domain of its own.",
      .flags =
          {
              {"address", 's', "ADDRESS", "0.0.0.0", "where to listen; :: for IPv6"},
              device_flag("listen at this device's address"),
              port_flag("the port; 0 picks a free one"),
              {"once", 0, "", "", "exit when the first client has finished"},
              {"max-clients", 0, "COUNT", "4096", "the most clients at once"},
              {"max-client-memory", 0, "SIZE", "512M", "the most memory for one client"},
              {"max-memory", 0, "SIZE", "1G", "the most memory for all clients"},
              {"echo-size", 0, "SIZE", "64k", "the largest message from other peers"},
              {"echo-depth", 0, "COUNT", "8", "the messages that those may have in flight"},
              {"threads", 0, "COUNT", "1", "threads that serve clients, each with a context"},
              poll_flag(),
              trace_flag(),
          },
      .positional = "",
      .aliases = {device_alias()},
      .hints = {{"-o", client_chooses},
                {"-S", client_chooses},
                {"-C", client_chooses},
                {"-T", client_chooses},
                {"--operation_type", client_chooses},
                {"--qp_type", client_chooses},
                {"--size", client_chooses},
                {"--iters", client_chooses}},
      .examples =
          "  rdma_server                                 listen on every device\n"
          "  rdma_server -d rxe0                         listen on one\n"
          "  rdma_server -s 192.0.2.1 --once --trace     show one client's handshake\n"
          "  rdma_server --max-clients 8 --max-memory 64M",
  };
}

ServerOptions read_options(const Arguments& arguments) {
  arguments.forbid_together("address", "device");
  const Request echo{
      .operation = Operation::send,
      .depth =
          static_cast<std::uint32_t>(arguments.parse("echo-depth", parse_integer, 1U, UINT32_MAX)),
      .size = arguments.parse("echo-size", parse_size),
  };
  if (echo.size > max_size(echo.operation)) {
    throw WrongCall("--echo-size: the most is " + format_size(max_size(echo.operation)));
  }
  return {
      .address = arguments.parse("address", parse_host),
      .device = arguments.has("device") ? std::optional(arguments.text("device")) : std::nullopt,
      .port = arguments.parse("port", parse_port, std::uint16_t{0}),
      .once = arguments.has("once"),
      .trace = read_trace_style(arguments),
      .threads = arguments.parse("threads", parse_integer, 1U, 1024U),
      .polling = arguments.parse("poll", parse_polling),
      .caps = {.clients = arguments.parse("max-clients", parse_integer, 1U, UINT32_MAX),
               .client_memory = arguments.parse("max-client-memory", parse_size),
               .memory = arguments.parse("max-memory", parse_size)},
      .echo = echo,
  };
}

}  // namespace
}  // namespace programs

int main(int argc, char** argv) {
  using namespace programs;
  return run_program(describe_program(), argc, argv,
                     [](const Arguments& arguments) { serve(read_options(arguments)); });
}
