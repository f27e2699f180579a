#include "rdma_client/options.hpp"

#include <arpa/inet.h>

#include <algorithm>
#include <charconv>

#include "common/escape.hpp"
#include "common/network_flags.hpp"
#include "common/numbers.hpp"
#include "common/output.hpp"

namespace programs {
namespace {

// The product of these two fits 64 bits.
constexpr std::uint64_t max_count = 1'000'000'000'000;
constexpr std::uint64_t max_connections = 1'000'000;

bool moves_bytes(Operation operation) {
  return !is_atomic(operation) && operation != Operation::connect;
}

bool means_all(std::string_view sizes) { return to_lower_case(sizes) == "all"; }

/// Appends one size, or a range such as `64-4k`, `64:4k` or `64..4k`, which doubles up to its end.
void append_sizes(std::vector<std::uint64_t>& sizes, std::string_view item, Operation operation) {
  const std::size_t mark = std::min({item.find_first_of("-:", 1), item.find(".."), item.size()});
  const std::uint64_t first = parse_size(item.substr(0, mark));
  const std::uint64_t last =
      mark == item.size() ? first : parse_size(item.substr(mark + (item[mark] == '.' ? 2 : 1)));
  if (first > last) throw std::invalid_argument("a range begins with its smallest size");
  if (last > max_size(operation)) {
    throw std::invalid_argument("the most for " + to_string(operation) + " is " +
                                format_size(max_size(operation)));
  }
  for (std::uint64_t size = first; size < last; size = size == 0 ? 1 : 2 * size) {
    sizes.push_back(size);
  }
  sizes.push_back(last);
}

std::vector<std::uint64_t> parse_sizes(std::string_view text, Operation operation) {
  if (means_all(text)) text = "1-4M";
  std::vector<std::uint64_t> sizes;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(',', start), text.size());
    append_sizes(sizes, text.substr(start, end - start), operation);
    start = end + 1;
  }
  return sizes;
}

std::vector<std::uint64_t> read_sizes(const Arguments& arguments, Operation operation) {
  if (moves_bytes(operation)) return arguments.parse("size", parse_sizes, operation);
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

unsigned parse_type_of_service(const std::string& text) {
  if (!to_lower_case(text).starts_with("0x"))
    return static_cast<unsigned>(parse_integer(text, 0, 255));
  std::uint8_t value = 0;
  const auto [rest, error] = std::from_chars(text.data() + 2, text.data() + text.size(), value, 16);
  if (error == std::errc() && *rest == '\0') return value;
  throw std::invalid_argument("'" + escape(text) + "' is not from 0x00 to 0xff");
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
    options.receive_depth = arguments.parse("receive-depth", parse_count, 1U, UINT32_MAX);
  }
  options.tuning = {.max_inline_size = arguments.parse("inline-size", parse_size),
                    .max_segments = arguments.parse("segments", parse_integer, 1U, UINT32_MAX),
                    .type_of_service = arguments.parse("tos", parse_type_of_service)};
  for (const std::string flag : {"inline-size", "segments", "tos"}) {
    if (options.datagrams && arguments.has(flag)) say("--" + flag + " does not apply to datagrams");
  }
}

void read_times(const Arguments& arguments, ClientOptions& options) {
  if (arguments.has("duration")) options.duration = arguments.parse("duration", parse_seconds);
  if (arguments.has("timeout")) options.timeout = arguments.parse("timeout", parse_seconds);
  if (arguments.has("interval")) options.interval = arguments.parse("interval", parse_seconds);
  if (options.interval && *options.interval < std::chrono::milliseconds(10)) {
    throw WrongCall("--interval: the least is 10ms");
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

asio_rdma::ConnectionOptions ClientOptions::connection_options(const Request& request) const {
  // Even a test that needs no receive has a small one, for a server that turns out not to be ours.
  constexpr std::uint64_t least_buffer_size = 64;
  const bool echoed = request.connection_echoes();
  asio_rdma::ConnectionOptions options{
      .private_data = encode(request),
      .send_depth = request.datagrams ? 1 : request.depth,
      .receive_depth = request.datagrams ? 1 : receive_depth.value_or(echoed ? request.depth : 1),
      .receive_buffer_size = std::max(echoed ? request.size : 0, least_buffer_size),
      .read_depth = Request::read_depth,
      .tuning = tuning};
  if (timeout) options.connect_timeout = options.send_timeout = *timeout;
  return options;
}

Program describe_client() {
  const asio_rdma::Tuning tuning;
  return {
      .name = "rdma_client",
      .synopsis = "[HOST[:PORT]] [OPTIONS]",
      .summary =
          "Checks and measures the RDMA link to an rdma_server. HOST defaults to this machine.",
      .flags =
          {
              {"server", 's', "HOST", "127.0.0.1",
               "the server's name or address, also as HOST:PORT"},
              port_flag("the server's port"),
              {"operation", 'o', "OP", "send",
               "send (echoed), write, read, fetch-add, compare-swap, or connect (set-up only)"},
              {"size", 'S', "SIZE", "64",
               "bytes an operation, such as 4096, 4k or 1M; a list such as 64,4k; a range such as "
               "64-4k, which doubles; or all"},
              {"count", 'C', "COUNT", "1000",
               "operations on each connection, such as 500 or 1k; also -n"},
              {"duration", 'D', "SECONDS", "",
               "run each size for this long instead, such as 10 or 500ms"},
              {"interval", 'i', "SECONDS", "", "also report the rates this often"},
              {"bidirectional", 'b', "", "", "move data both ways at once, and add up the rates"},
              {"timeout", 0, "SECONDS", "",
               "give up on a silent server (default 10 to connect, and then 30)"},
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
              {"tos", 0, "NUMBER", "0",
               "the IP type of service, such as 104 or 0x68, which selects the traffic class"},
              {"use_cm", 0, "", "", "changes nothing: rdma_cm is always used"},
              {"no-verify", 0, "", "", "do not check the bytes: for measuring speed"},
              {"json", 'J', "", "", "print one JSON object a size in place of the table"},
              {"verbose", 'v', "", "",
               "show the queues, all counters, and the start of the buffer before and after"},
              poll_flag(),
              trace_flag(),
          },
      .positionals = {"server", "port"},
      .aliases = {{"iters", 'n', "count"},
                  {"tx-depth", 't', "depth"},
                  {"qp", 'q', "connections"},
                  {"bidir", 0, "bidirectional"},
                  {"time", 0, "duration"},
                  {"parallel", 'P', "connections"},
                  device_alias(),
                  {"operation_type", 0, "operation"},
                  {"qp_type", 0, "transport"},
                  {"tx_depth", 0, "depth"},
                  {"rx_depth", 0, "receive-depth"},
                  {"inline_size", 0, "inline-size"},
                  {"sg_depth", 0, "segments"}},
      .hints = {{"-a --all", "to run every size, give -S all"},
                {"-c --client --connection",
                 "the server's name needs no flag; the count is -C, the number of connections -q, "
                 "and the transport -T"},
                {"-l --length", "the size is -S"},
                {"--server", "-s is the server, and the size is -S; to serve, run rdma_server"},
                {"--depth", "-t is the depth, and the duration is -D"},
                {"--source", "-I is the source address, and the inline size is --inline-size"},
                {"-B --bind", "the source address is -I"},
                {"-u --udp", "for datagrams, give -T ud"},
                {"-R --reverse",
                 "rdma_cm is always used; to make the data come from the server, give -o read"},
                {"-V", "the bytes are checked unless --no-verify is given"},
                {"-F --report_gbits",
                 "it is not needed: rates are in Gb/s, whatever the processor's speed"},
                {"-m -x --mtu --gid_index --gid-index --sl",
                 "rdma_cm chooses that here; to set it by hand, use rdma_pingpong"}},
      .examples =
          "  rdma_client node7                           1000 checked round trips of 64 bytes\n"
          "  rdma_client node7 -o read -S all            a table of sizes from 1 B to 4 MiB\n"
          "  rdma_client node7 -o write -S 1M --depth 16 -D 10 --no-verify --json\n"
          "  rdma_client node7 -o write -S 64k -b -D 10 -i 1   both ways, with a line a second\n"
          "  rdma_client node7 -T ud -D 10               count lost datagrams\n"
          "  rdma_client node7 -C 1 -S 64 --trace        show the handshake",
  };
}

ClientOptions read_client_options(const Arguments& arguments) {
  ClientOptions options;
  const auto [host, port] = read_host_and_port(arguments, "server", Role::connects);
  options.host = host;
  options.port = port;
  arguments.forbid_together("source", "device");
  options.device = arguments.given("device");
  if (arguments.has("source")) options.source = arguments.parse("source", parse_source);
  options.operation = arguments.parse("operation", parse_operation);
  options.sizes = read_sizes(arguments, options.operation);
  options.is_sweep = means_all(arguments.text("size"));
  read_transport(arguments, options);
  options.tries_large_message =
      !arguments.has("size") && moves_bytes(options.operation) && !options.datagrams;
  read_times(arguments, options);
  if (arguments.has("count") || !options.duration) {
    options.count = arguments.parse("count", parse_count, 1U, max_count);
  }
  options.depth = static_cast<std::uint32_t>(arguments.parse("depth", parse_count, 1U, UINT32_MAX));
  options.connections = arguments.parse("connections", parse_count, 1U, max_connections);
  options.bidirectional = arguments.has("bidirectional");
  if (options.bidirectional && !moves_bytes(options.operation)) {
    throw WrongCall("--bidirectional is for send, write and read");
  }
  // An echo already goes both ways. A connection that writes gets a partner that reads.
  if (options.bidirectional && options.operation != Operation::send) options.connections *= 2;
  options.verify = !arguments.has("no-verify");
  options.json = arguments.has("json");
  options.verbose = arguments.has("verbose");
  options.polling = arguments.parse("poll", parse_polling);
  options.trace = read_trace_style(arguments);
  return options;
}

}  // namespace programs
