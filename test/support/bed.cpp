#include "support/bed.hpp"

#include <infiniband/verbs.h>

#include <unistd.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

namespace asio_rdma::test {
namespace {

asio::ip::address address_from(const char* variable) {
  const char* text = std::getenv(variable);  // NOLINT(concurrency-mt-unsafe)
  REQUIRE_MESSAGE(text != nullptr, std::string(variable), " is not set: use scripts/with-rdma");
  return asio::ip::make_address(text);
}

class Running {
 public:
  Running() noexcept { bed_is_running = true; }
  Running(const Running&) = delete;
  Running& operator=(const Running&) = delete;
  ~Running() { bed_is_running = false; }
};

std::size_t count_lines_with(const std::string& text, const std::string& part) {
  std::istringstream lines(text);
  std::size_t count = 0;
  for (std::string line; std::getline(lines, line);) {
    if (line.find(part) != std::string::npos) ++count;
  }
  return count;
}

}  // namespace

asio::ip::address rdma_address() { return address_from("RDMA_ADDRESS"); }

asio::ip::address rdma_address6() { return address_from("RDMA_ADDRESS6"); }

Device rdma_device() {
  for (const Device& device : devices()) {
    const auto addresses = device.addresses();
    if (std::count(addresses.begin(), addresses.end(), rdma_address()) != 0) return device;
  }
  FAIL("no device has RDMA_ADDRESS");
  return {};
}

bool on_tcp() {
  const char* policy = std::getenv("ASIO_RDMA_TRANSPORT");  // NOLINT(concurrency-mt-unsafe)
  return policy != nullptr && std::string_view(policy) == "tcp_only";
}

bool on_iwarp() {
  static const bool iwarp = !on_tcp() && rdma_device().transport() == Transport::iwarp;
  return iwarp;
}

bool transport_lacks(std::string_view feature) {
  if (on_iwarp()) note_skip("iWARP lacks " + std::string(feature));
  return on_iwarp();
}

bool device_lacks(std::string_view feature, bool present) {
  if (present) return false;
  note_skip(std::string(to_string(rdma_device().transport())) + " lacks " + std::string(feature) +
            " on this device");
  return true;
}

bool lacks_datagrams() { return device_lacks("datagrams", rdma_device().limits().datagrams); }

bool lacks_ipv6() {
  const char* text = std::getenv("RDMA_ADDRESS6");  // NOLINT(concurrency-mt-unsafe)
  if (text != nullptr && *text != '\0') return false;
  note_skip("the device has no IPv6 address");
  return true;
}

bool lacks_own_network() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe)
  if (std::getenv("RDMA_GUEST") != nullptr && geteuid() == 0) return false;
  note_skip("this needs root in a guest");
  return true;
}

error_code bare_rejection() {
  const std::string driver = rdma_device().driver();
  const bool ambiguous = on_iwarp() && (driver == "erdma" || driver.empty());
  return ambiguous ? error_code(asio::error::connection_refused) : error::rejected;
}

std::string shell(const std::string& command) {
  FILE* pipe = popen(command.c_str(), "r");
  REQUIRE(pipe != nullptr);
  std::string output;
  for (int character = 0; (character = std::fgetc(pipe)) != EOF;) {
    output += static_cast<char>(character);
  }
  REQUIRE_MESSAGE(pclose(pipe) == 0, command);
  return output;
}

namespace {

/// The kernel lists a resource under the thread that made it, and under none once that has ended.
std::string own_resources() {
  std::istringstream lines(shell("printf 'resource show %s\\n' qp srq cq mr pd cm_id | rdma -b -"));
  std::string own;
  for (std::string line; std::getline(lines, line);) {
    const std::size_t label = line.find(" pid ");
    const std::string thread =
        label != std::string::npos ? std::to_string(std::stol(line.substr(label + 5))) : "0";
    // In this order, a thread of ours that ends meanwhile does not pass for another process.
    const bool is_foreign = line.find(" comm [") != std::string::npos ||
                            (!std::filesystem::exists("/proc/self/task/" + thread) &&
                             std::filesystem::exists("/proc/" + thread));
    if (!is_foreign) own += line + '\n';
  }
  return own;
}

}  // namespace

std::string resources_in_use() {
  const std::string listing = on_tcp() ? "" : own_resources();
  std::string summary;
  for (const char* kind : {" lqpn ", " srqn ", " cqn ", " mrn ", " pdn ", " cm-idn "}) {
    summary += kind + std::to_string(count_lines_with(listing, kind));
  }
  // librdmacm keeps the descriptors of each device until it is removed.
  std::size_t descriptors = 0;
  for (const auto& entry : std::filesystem::directory_iterator("/proc/self/fd")) {
    std::error_code ignored;
    const std::string target = std::filesystem::read_symlink(entry, ignored);
    if (target.find("/uverbs") == std::string::npos) ++descriptors;
  }
  summary += " descriptors " + std::to_string(descriptors);
  std::ifstream status("/proc/self/status");
  for (std::string line; std::getline(status, line);) {
    if (line.starts_with("VmPin:")) summary += " " + line;
  }
  return summary;
}

std::string settled_resources() {
  static_cast<void>(on_iwarp());  // Opens the device.
  const auto is_library_thread = [](const std::filesystem::directory_entry& task) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    return name == "asio_rdma";
  };
  wait_for([&] {
    const std::filesystem::directory_iterator tasks("/proc/self/task");
    return std::none_of(begin(tasks), end(tasks), is_library_thread);
  });
  return resources_in_use();
}

void wait_for(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + 120s;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) FAIL("the condition never came true");
    std::this_thread::sleep_for(2ms);
  }
}

void Bed::run_until(const std::function<bool()>& condition) {
  const Running running;
  while (!condition()) {
    io.restart();
    if (io.run_one() == 0) FAIL("the context ran out of work");
  }
}

void Bed::run_dry() {
  const Running running;
  io.restart();
  io.run();
}

void Bed::run_for(std::chrono::steady_clock::duration time) {
  asio::steady_timer timer(io, time);
  const Outcome<> expired;
  timer.async_wait(expired);
  await(expired);
}

Sized Bed::send(Connection& from, asio::const_buffer bytes, PostOptions options) {
  const Sized outcome;
  from.async_send(bytes, options, outcome);
  return await(outcome);
}

Sized Bed::write(Connection& from, asio::const_buffer bytes, RemoteBuffer to, PostOptions options) {
  const Sized outcome;
  from.async_write(bytes, to, options, outcome);
  return await(outcome);
}

Sized Bed::read(Connection& reader, asio::mutable_buffer into, RemoteBuffer from) {
  const Sized outcome;
  reader.async_read(into, from, outcome);
  return await(outcome);
}

Outcome<Message> Bed::receive(Connection& receiver) {
  const Outcome<Message> outcome;
  receiver.async_receive_message(outcome);
  return await(outcome);
}

Outcome<> Bed::disconnect(Connection& connection) {
  const Outcome<> outcome;
  connection.async_disconnect(outcome);
  return await(outcome);
}

Outcome<Connection> Bed::connect(const Endpoint& server, const ConnectionOptions& options) {
  Connector connector(io, options);
  const Outcome<Connection> outcome;
  connector.async_connect(server, outcome);
  return await(outcome);
}

ConnectRequest Bed::next_request(Acceptor& acceptor) {
  const Outcome<ConnectRequest> outcome;
  acceptor.async_next_request(outcome);
  return value_of(outcome);
}

void Bed::check_usable(Connection& client, Connection& server) {
  REQUIRE(send(client, asio::buffer("ping", 4)).error() == success);
  CHECK(text_of(value_of(receive(server)).data()) == "ping");
  REQUIRE(send(server, asio::buffer("pong", 4)).error() == success);
  CHECK(text_of(value_of(receive(client)).data()) == "pong");
}

Pair::Pair(const ConnectionOptions& client_options, const ConnectionOptions& server_options,
           const Path& path) {
  Acceptor acceptor(io, {path.server, 0}, server_options);
  Connector connector(io, client_options);
  connector.set_source_address(path.client);
  const Outcome<Connection> accepted;
  const Outcome<Connection> connected;
  acceptor.async_accept(accepted);
  connector.async_connect(acceptor.local_endpoint(), connected);
  REQUIRE_MESSAGE(await(connected).error() == success, connected.result().diagnostic());
  client = value_of(connected);
  server = value_of(accepted);
}

MemoryRegion region_with(const ProtectionDomain& domain, const Bytes& bytes, Access access) {
  MemoryRegion region = MemoryRegion::allocate(domain, bytes.size(), access);
  asio::buffer_copy(region.buffer(), asio::buffer(bytes));
  return region;
}

// It registers by plain verbs, so that no mistake of the library can pass for that fault.
bool driver_ignores_read_access() {
  if (!on_iwarp()) return false;
  Pair pair;
  Bytes bytes(8);
  ibv_mr* const region = ibv_reg_mr(pair.server.domain().native_handle(), bytes.data(), 4, 0);
  REQUIRE(region != nullptr);
  const RemoteBuffer closed{reinterpret_cast<std::uintptr_t>(bytes.data()), 4, region->rkey};
  const bool ignores = !pair.read(pair.client, asio::buffer(bytes) + 4, closed).error();
  ibv_dereg_mr(region);
  return ignores && transport_lacks("a check of remote_read in this kernel");
}

}  // namespace asio_rdma::test
