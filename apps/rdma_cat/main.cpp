#include "common/command_line.hpp"
#include "common/network_flags.hpp"
#include "rdma_cat/relay.hpp"

namespace programs {
namespace {

Program describe_program() {
  return {
      .name = "rdma_cat",
      .synopsis = "[-l] [HOST] [OPTIONS]",
      .summary =
          "Sends standard input to the peer over RDMA, and writes what the peer sends to standard "
          "output.\nIt exits when both directions have ended. The peer is another rdma_cat, or any "
          "rsocket program.",
      .flags =
          {
              {"listen", 'l', "", "", "wait for one peer to connect"},
              {"host", 's', "HOST", "",
               "the peer (default 127.0.0.1), or with -l where to listen (default 0.0.0.0)"},
              port_flag("the port; with -l, 0 picks a free one"),
              trace_flag(),
          },
      .positional = "host",
      .aliases = {},
      .hints = {},
      .examples =
          "  rdma_cat -l >copy </dev/null                receive a file, on node7\n"
          "  rdma_cat node7 <file                        send it\n"
          "  rdma_cat -l -p 9000 </dev/null | tar x      receive a folder\n"
          "  tar c folder | rdma_cat node7 -p 9000       send it",
  };
}

RelayOptions read_options(const Arguments& arguments) {
  const bool listen = arguments.has("listen");
  const std::string default_host = listen ? "0.0.0.0" : "127.0.0.1";
  return {
      .listen = listen,
      .host = arguments.has("host") ? arguments.parse("host", parse_host) : default_host,
      .port = arguments.parse("port", parse_port, static_cast<std::uint16_t>(listen ? 0 : 1)),
      .trace = read_trace_style(arguments),
  };
}

}  // namespace
}  // namespace programs

int main(int argc, char** argv) {
  using namespace programs;
  return run_program(describe_program(), argc, argv,
                     [](const Arguments& arguments) { relay(read_options(arguments)); });
}
