#include "common/escape.hpp"
#include "common/network_flags.hpp"
#include "common/numbers.hpp"
#include "rdma_cat/relay.hpp"

namespace programs {
namespace {

asio_rdma::TransportPolicy parse_policy(const std::string& name) {
  if (name == "rdma_only") return asio_rdma::TransportPolicy::rdma_only;
  if (name == "prefer_rdma") return asio_rdma::TransportPolicy::prefer_rdma;
  if (name == "tcp_only") return asio_rdma::TransportPolicy::tcp_only;
  throw std::invalid_argument("'" + escape(name) +
                              "' is none of rdma_only, prefer_rdma and tcp_only");
}

}  // namespace

Program describe_cat() {
  return {
      .name = "rdma_cat",
      .synopsis = "[-l] [HOST] [PORT] [OPTIONS]",
      .summary =
          "Sends standard input to the peer over RDMA, and writes what the peer sends to standard "
          "output.\nIt exits when both directions have ended. The peer is another rdma_cat, or any "
          "rsocket program.",
      .flags =
          {
              {"listen", 'l', "", "", "wait for one peer to connect"},
              {"keep-open", 'k', "", "", "with -l, serve one peer after another until a signal"},
              {"host", 's', "HOST", "",
               "the peer (default 127.0.0.1), or with -l where to listen (default everywhere); "
               "also as HOST:PORT"},
              port_flag("the port; with -l, 0 picks a free one"),
              {"zero", 'z', "", "",
               "only find out whether a Stream or a MessageSocket is accepted"},
              {"wait", 'w', "SECONDS", "",
               "fail if connecting takes this long, or no byte moves for this long"},
              {"transport", 0, "POLICY", "rdma_only",
               "rdma_only, tcp_only, or prefer_rdma, which falls back to TCP and says which it "
               "used"},
              {"iwarp-port", 0, "PORT", "0",
               "with prefer_rdma, the port for iWARP, which cannot share TCP's; 0 skips iWARP"},
              {"head-start", 0, "SECONDS", "2",
               "with prefer_rdma, how long RDMA may be silent before TCP is tried too"},
              {"verbose", 'v', "", "", "say when a peer is connected"},
              trace_flag(),
          },
      .positionals = {"host", "port"},
      .aliases = {{"timeout", 0, "wait"}},
      .hints = {{"--host", "give HOST PORT or HOST:PORT, or -p PORT for this machine"},
                {"-N -q",
                 "it is not needed: the end of the input always ends the sending, and the end of "
                 "both directions the program"},
                {"-u --udp", "a stream has no datagrams; rdma_client -T ud tests those"},
                {"-4 -6 -n", "give an address of the family that you want"}},
      .examples =
          "  rdma_cat -l >copy </dev/null                receive a file, on node7\n"
          "  rdma_cat node7 <file                        send it\n"
          "  rdma_cat -l 9000 </dev/null | tar x         receive a folder\n"
          "  tar c folder | rdma_cat node7 9000          send it\n"
          "  rdma_cat -z -w 2 node7 9000                 see whether it listens",
  };
}

RelayOptions read_cat_options(const Arguments& arguments) {
  arguments.forbid_together("listen", "zero");
  RelayOptions options;
  options.listen = arguments.has("listen");
  options.keep_listening = arguments.has("keep-open");
  if (options.keep_listening && !options.listen) throw WrongCall("-k needs -l");
  options.connect_only = arguments.has("zero");
  options.verbose = arguments.has("verbose");
  const auto [host, port] = read_host_and_port(
      arguments, "host", options.listen ? Role::listens_like_nc : Role::connects);
  options.host = host.empty() && !options.listen ? "127.0.0.1" : host;
  options.port = port;
  // No limit, since the peer's reader may sleep for any time.
  options.stream.linger = {};
  if (arguments.has("wait")) {
    options.idle_timeout = arguments.parse("wait", parse_seconds);
    options.stream.connect_timeout = *options.idle_timeout;
  }
  options.stream.fallback.policy = arguments.parse("transport", parse_policy);
  options.stream.fallback.iwarp_port =
      static_cast<std::uint16_t>(arguments.parse("iwarp-port", parse_integer, 0U, 65535U));
  options.stream.fallback.head_start = arguments.parse("head-start", parse_seconds);
  options.trace = read_trace_style(arguments);
  return options;
}

}  // namespace programs
