#include "rdma_pingpong/options.hpp"

#include <bit>

#include "common/network_flags.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

std::size_t parse_message_size(const std::string& text) {
  constexpr std::uint64_t largest = 1024 * mebibyte;
  const std::uint64_t size = parse_size(text);
  if (size >= 1 && size <= largest) return size;
  throw std::invalid_argument("a message has from 1 B to " + format_size(largest));
}

std::size_t parse_mtu(const std::string& text) {
  const std::uint64_t mtu = parse_size(text);
  if (std::has_single_bit(mtu) && mtu >= 256 && mtu <= 4096) return mtu;
  throw std::invalid_argument("'" + text + "' is not 256, 512, 1024, 2048 or 4096");
}

unsigned parse_unsigned(const std::string& text, unsigned least, unsigned most) {
  return static_cast<unsigned>(parse_integer(text, least, most));
}

/// For ibv_rc_pingpong's flags that ask for features of certain adapters.
std::string unused(const std::string& feature) {
  return "it asks for " + feature + ", a hardware feature that asio_rdma does not use";
}

}  // namespace

Program describe_pingpong() {
  return {
      .name = "rdma_pingpong",
      .synopsis = "[HOST[:PORT]] [OPTIONS]",
      .summary =
          "Bounces messages between two queue pairs that are set up over TCP, without rdma_cm.\n"
          "Without HOST it is the server. Either end may be ibv_rc_pingpong.\n"
          "Give both ends the same -s, -m and -n.",
      .flags =
          {
              {"server", 0, "HOST", "", "the server's name or address"},
              {"port", 'p', "PORT", "18515", "the server's TCP port"},
              {"ib-dev", 'd', "DEVICE", "", "the device (default the first that is not iWARP)"},
              {"ib-port", 'i', "NUMBER", "1", "the device's port"},
              {"size", 's', "SIZE", "4096", "bytes a message, such as 4096, 4k or 1M"},
              {"mtu", 'm', "SIZE", "1024", "the path MTU: 256, 512, 1024, 2048 or 4096"},
              {"rx-depth", 'r', "COUNT", "500", "the most receives to keep posted"},
              {"iters", 'n', "COUNT", "1000", "round trips; also --iter"},
              {"sl", 'l', "LEVEL", "0", "the service level"},
              {"events", 'e', "", "", "sleep until a completion comes, in place of busy polling"},
              {"gid-idx", 'g', "INDEX", "", "the local GID (default on RoCE the best of v2)"},
              {"chk", 'c', "", "", "check every byte of every message"},
              {"new_send", 'N', "", "", "changes nothing"},
              {"timeout", 0, "SECONDS", "10", "give up on a peer that is silent for this long"},
              trace_flag(),
          },
      .positionals = {"server"},
      .aliases = {{"iter", 0, "iters"}},
      .hints = {{"-t --ts", unused("completion timestamps")},
                {"-o --odp", unused("on-demand paging")},
                {"-O --iodp", unused("implicit on-demand paging")},
                {"-P --prefetch", unused("prefetching under on-demand paging")},
                {"-j --dm", unused("device memory")}},
      .examples =
          "  rdma_pingpong                               wait for one client\n"
          "  rdma_pingpong node7                         1000 round trips of 4096 bytes\n"
          "  rdma_pingpong node7 -d rxe0 -g 1 -s 64k -c  choose the GID, and check the bytes\n"
          "  rdma_pingpong node7 -n 1 --trace            show RESET, INIT, RTR and RTS",
  };
}

PingpongOptions read_pingpong_options(const Arguments& arguments) {
  PingpongOptions options;
  const Role role = arguments.has("server") ? Role::connects : Role::listens;
  const auto [host, port] = read_host_and_port(arguments, "server", role);
  if (role == Role::connects) options.server = host.empty() ? "127.0.0.1" : host;
  options.port = port;
  options.device = arguments.given("ib-dev");
  options.direct.port = arguments.parse("ib-port", parse_unsigned, 1U, 255U);
  if (arguments.has("gid-idx")) {
    options.direct.gid_index = arguments.parse("gid-idx", parse_unsigned, 0U, 255U);
  }
  options.direct.mtu = arguments.parse("mtu", parse_mtu);
  options.direct.service_level = arguments.parse("sl", parse_unsigned, 0U, 15U);
  options.size = arguments.parse("size", parse_message_size);
  options.receive_depth = arguments.parse("rx-depth", parse_count, 1U, UINT32_MAX);
  options.iterations = arguments.parse("iters", parse_count, 1U, UINT32_MAX);
  options.timeout = arguments.parse("timeout", parse_seconds);
  options.check = arguments.has("chk");
  options.events = arguments.has("events");
  options.trace = read_trace_style(arguments);
  return options;
}

}  // namespace programs
