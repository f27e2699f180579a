#include "rdma_client/options.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <asio_rdma/connection_options.hpp>

#include "common/network_flags.hpp"
#include "common/numbers.hpp"

namespace programs {
namespace {

// The product of these two fits 64 bits.
constexpr std::uint64_t max_count = 1'000'000'000'000;
constexpr std::uint64_t max_connections = 1'000'000;

bool means_all(std::string_view sizes) { return to_lower_case(sizes) == "all"; }

std::vector<std::uint64_t> parse_sizes(std::string_view text, Operation operation) {
  std::vector<std::uint64_t> sizes;
  if (means_all(text)) {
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

bool names_datagrams(const std::string& transport) {
  const std::string name = to_lower_case(transport);
  if (name != "rc" && name != "ud")
    throw std::invalid_argument("'" + escape(transport) + "' is not one of rc, ud");
  return name == "ud";
}

void read_transport(const Arguments& arguments, ClientOptions& options) {
  options.datagrams = arguments.parse("transport", names_datagrams);
  if (options.datagrams && options.operation != Operation::send) {
    throw WrongCall("datagrams can only be sent; " + to_string(options.operation) + " needs -T rc");
  }
  if (arguments.has("receive-depth")) {
    options.receive_depth = arguments.parse("receive-depth", parse_integer, 1U, UINT32_MAX);
  }
  options.inline_size = arguments.parse("inline-size", parse_size);
  options.segments = arguments.parse("segments", parse_integer, 1U, UINT32_MAX);
  if (options.datagrams && (arguments.has("inline-size") || arguments.has("segments"))) {
    say("--inline-size and --segments apply to connections, not to datagrams");
  }
}

}  // namespace

Request ClientOptions::request_for(std::uint64_t size) const {
  constexpr std::uint64_t memory_in_flight = 256 * mebibyte;
  constexpr std::uint64_t bookkeeping = 512;             // Of one operation, roughly.
  constexpr std::uint64_t for_datagram = 12 * kibibyte;  // A send and two receives.
  const std::uint64_t buffers = operation == Operation::send ? 2 : verify ? 1 : 0;
  const std::uint64_t cost = datagrams ? for_datagram : std::max(buffers * size, bookkeeping);
  const std::uint64_t affordable =
      std::max<std::uint64_t>(memory_in_flight / connections / cost, 1);
  std::uint64_t wanted = operation == Operation::connect ? 1 : depth;
  if (operation == Operation::send && receive_depth) wanted = std::min(wanted, *receive_depth);
  return {.operation = operation,
          .verify = verify,
          .depth = static_cast<std::uint32_t>(std::min(wanted, affordable)),
          .size = size,
          .datagrams = datagrams};
}

Program describe_client() {
  const asio_rdma::Tuning tuning;
  const std::string chosen_by_rdma_cm =
      "rdma_cm chooses that here; to set it by hand, use rdma_pingpong";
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
              {"transport", 'T', "rc|ud", "rc", "a reliable connection, or unreliable datagrams"},
              device_flag("connect from this device's address"),
              {"source", 'I', "ADDRESS", "", "connect from this address, and so from its device"},
              {"receive-depth", 'r', "COUNT", "", "receives to post; as many as the depth needs"},
              {"inline-size", 0, "SIZE", std::to_string(tuning.max_inline_size),
               "the most bytes that travel inside a request"},
              {"segments", 'G', "COUNT", std::to_string(tuning.max_segments),
               "the most buffers that a request can gather"},
              {"use_cm", 0, "", "", "changes nothing: rdma_cm is always used"},
              {"no-verify", 0, "", "", "do not check the bytes: for measuring speed"},
              {"json", 0, "", "", "print one JSON object a size in place of the table"},
              {"verbose", 'v', "", "",
               "show the queues, and the start of the buffer before and after"},
              poll_flag(),
              trace_flag(),
          },
      .positional = "server",
      .aliases = {{"iters", 'n', "count"},
                  {"tx-depth", 't', "depth"},
                  {"qp", 'q', "connections"},
                  device_alias(),
                  {"operation_type", 0, "operation"},
                  {"qp_type", 0, "transport"},
                  {"tx_depth", 0, "depth"},
                  {"rx_depth", 0, "receive-depth"},
                  {"inline_size", 0, "inline-size"},
                  {"sg_depth", 0, "segments"}},
      .hints = {{"-a", "to run every size, give -S all"},
                {"-c", "the count is -C, and the number of connections --connections"},
                {"-R", "rdma_cm is always used"},
                {"-V", "the bytes are checked unless --no-verify is given"},
                {"--mtu", chosen_by_rdma_cm},
                {"-m", chosen_by_rdma_cm},
                {"--gid_index", chosen_by_rdma_cm},
                {"-x", chosen_by_rdma_cm},
                {"--sl", chosen_by_rdma_cm}},
      .examples =
          "  rdma_client node7                           1000 checked round trips of 64 bytes\n"
          "  rdma_client node7 -o read -S all            a table of sizes from 1 B to 4 MiB\n"
          "  rdma_client node7 -o write -S 1M --depth 16 -D 10 --no-verify --json\n"
          "  rdma_client node7 -T ud -D 10               count lost datagrams\n"
          "  rdma_client node7 -C 1 --trace              show the handshake",
  };
}

ClientOptions read_client_options(const Arguments& arguments) {
  ClientOptions options;
  options.host = arguments.parse("server", parse_host);
  options.port = arguments.parse("port", parse_port, std::uint16_t{1});
  arguments.forbid_together("source", "device");
  if (arguments.has("device")) options.device = arguments.text("device");
  if (arguments.has("source")) options.source = arguments.parse("source", parse_source);
  options.operation = arguments.parse("operation", parse_operation);
  options.sizes = read_sizes(arguments, options.operation);
  options.is_sweep = means_all(arguments.text("size"));
  read_transport(arguments, options);
  if (arguments.has("duration")) options.duration = arguments.parse("duration", parse_seconds);
  if (arguments.has("count") || !options.duration) {
    options.count = arguments.parse("count", parse_integer, 1U, max_count);
  }
  options.depth =
      static_cast<std::uint32_t>(arguments.parse("depth", parse_integer, 1U, UINT32_MAX));
  options.connections = arguments.parse("connections", parse_integer, 1U, max_connections);
  options.verify = !arguments.has("no-verify");
  options.json = arguments.has("json");
  options.verbose = arguments.has("verbose");
  options.polling = arguments.parse("poll", parse_polling);
  options.trace = read_trace_style(arguments);
  return options;
}

}  // namespace programs
