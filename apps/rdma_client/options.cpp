#include "rdma_client/options.hpp"

#include <arpa/inet.h>

#include <algorithm>

#include "common/network_flags.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

// The product of these two fits 64 bits.
constexpr std::uint64_t max_count = 1'000'000'000'000;
constexpr std::uint64_t max_connections = 1'000'000;

std::vector<std::uint64_t> parse_sizes(std::string_view text, Operation operation) {
  std::vector<std::uint64_t> sizes;
  if (to_lower_case(text) == "all") {
    for (std::uint64_t size = 1; size <= max_size(Operation::send); size *= 2)
      sizes.push_back(size);
    return sizes;
  }
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    sizes.push_back(parse_size(text.substr(start, end - start)));
    if (sizes.back() > max_size(operation)) {
      throw std::invalid_argument("the most for " + to_string(operation) + " is " +
                                  format_size(max_size(operation)));
    }
    start = end + 1;
  }
  return sizes;
}

std::vector<std::uint64_t> read_sizes(const Arguments& arguments, Operation operation) {
  if (!is_atomic(operation) && operation != Operation::connect) {
    return arguments.parse("size", parse_sizes, operation);
  }
  std::vector<std::uint64_t> only_size{max_size(operation)};
  if (arguments.parse("size", parse_sizes, Operation::write) != only_size &&
      arguments.has("size")) {
    say("the size of " + to_string(operation) + " is always " + format_size(only_size.front()));
  }
  return only_size;
}

std::string parse_source(const std::string& text) {
  const std::string without_scope = text.substr(0, text.find('%'));
  in6_addr address{};
  if (inet_pton(AF_INET, text.c_str(), &address) != 1 &&
      inet_pton(AF_INET6, without_scope.c_str(), &address) != 1) {
    throw std::invalid_argument("'" + escape(text) + "' is not an IP address");
  }
  return text;
}

}  // namespace

Request ClientOptions::request_for(std::uint64_t size) const {
  constexpr std::uint64_t memory_in_flight = 256 * mebibyte;
  constexpr std::uint64_t bookkeeping = 512;  // Of one operation, roughly.
  const std::uint64_t buffers = operation == Operation::send ? 2 : verify ? 1 : 0;
  const std::uint64_t cost = std::max(buffers * size, bookkeeping);
  const std::uint64_t affordable =
      std::max<std::uint64_t>(memory_in_flight / connections / cost, 1);
  const std::uint64_t wanted = operation == Operation::connect ? 1 : depth;
  return {.operation = operation,
          .verify = verify,
          .depth = static_cast<std::uint32_t>(std::min(wanted, affordable)),
          .size = size};
}

Program describe_client() {
  return {
      .name = "rdma_client",
      .synopsis = "[HOST] [OPTIONS]",
      .summary =
          "Checks and measures the RDMA link to an rdma_server. HOST defaults to this machine.",
      .flags =
          {
              {"server", 's', "HOST", "127.0.0.1", "the server's name or address"},
              port_flag("the server's port"),
              {"operation", 'o', "OP", "send",
               "send (echoed), write, read, fetch-add, compare-swap, or connect (set-up only)"},
              {"size", 'S', "SIZE", "64",
               "bytes an operation, such as 4096, 4k or 1M; a list such as 64,4k; or all"},
              {"count", 'C', "COUNT", "1000", "operations on each connection; also -n"},
              {"duration", 'D', "SECONDS", "", "run each size for this long instead"},
              {"depth", 0, "COUNT", "1", "operations in flight on each connection; also -t"},
              {"connections", 0, "COUNT", "1", "connections at once; also -q"},
              {"source", 'I', "ADDRESS", "", "connect from this address, and so from its device"},
              {"no-verify", 0, "", "", "do not check the bytes: for measuring speed"},
              {"json", 0, "", "", "print one JSON object a size in place of the table"},
              trace_flag(),
          },
      .positional = "server",
      .aliases = {{"iters", 'n', "count"}, {"tx-depth", 't', "depth"}, {"qp", 'q', "connections"}},
      .hints = {{"-a", "to run every size, give -S all"},
                {"-c", "the count is -C, and the number of connections --connections"},
                {"-R", "rdma_cm is always used"},
                {"-V", "the bytes are checked unless --no-verify is given"}},
      .examples =
          "  rdma_client node7                           1000 checked round trips of 64 bytes\n"
          "  rdma_client node7 -o read -S all            a table of sizes from 1 B to 4 MiB\n"
          "  rdma_client node7 -o write -S 1M --depth 16 -D 10 --no-verify --json\n"
          "  rdma_client node7 -C 1 --trace              show the handshake",
  };
}

ClientOptions read_client_options(const Arguments& arguments) {
  ClientOptions options;
  options.host = arguments.parse("server", parse_host);
  options.port = arguments.parse("port", parse_port, std::uint16_t{1});
  if (arguments.has("source")) options.source = arguments.parse("source", parse_source);
  options.operation = arguments.parse("operation", parse_operation);
  options.sizes = read_sizes(arguments, options.operation);
  if (arguments.has("duration")) options.duration = arguments.parse("duration", parse_seconds);
  if (arguments.has("count") || !options.duration) {
    options.count = arguments.parse("count", parse_integer, 1U, max_count);
  }
  options.depth =
      static_cast<std::uint32_t>(arguments.parse("depth", parse_integer, 1U, UINT32_MAX));
  options.connections = arguments.parse("connections", parse_integer, 1U, max_connections);
  options.verify = !arguments.has("no-verify");
  options.json = arguments.has("json");
  options.trace = arguments.has("trace");
  return options;
}

}  // namespace programs
