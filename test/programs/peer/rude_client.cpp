// rude_client ADDRESS PORT MODE: asks of a test's rdma_server what rdma_client never would, and
// prints what came of it. MODE is junk, flood or trespass.

#include <asio_rdma/asio_rdma.hpp>
#include <map>
#include <vector>

#include "common/answer.hpp"
#include "common/diagnostics.hpp"
#include "common/escape.hpp"
#include "common/numbers.hpp"
#include "common/output.hpp"
#include "common/request.hpp"

namespace {

using namespace programs;
using asio_rdma::Connection, asio_rdma::RemoteBuffer;

class RudeClient {
 public:
  explicit RudeClient(asio_rdma::Endpoint server) : server_(std::move(server)) {}

  void junk() {
    const std::map<std::string, std::string> requests{
        {"foreign", std::string(56, '\xff')},
        {"cut", "ARDM\1"},
        {"version", "ARDM\x63"},
        {"garbage", "ARDM\1" + std::string(51, '\xff')},
        {"size", encode(Request{.operation = Operation::read, .size = UINT64_MAX})},
        {"receives", encode(Request{.depth = UINT32_MAX, .size = 4 * mebibyte})},
        {"slots", encode(Request{.operation = Operation::write,
                                 .verify = true,
                                 .depth = UINT32_MAX,
                                 .size = 256 * mebibyte})},
    };
    for (const auto& [name, data] : requests) {
      print_result(name + ": " + outcome(connect(data, 1).front()));
    }
  }

  /// Keeps every connection that it gets until all the requests are answered.
  void flood() {
    const Request request{.operation = Operation::write, .size = mebibyte};
    for (const Connection& connection : connect(encode(request), 200)) {
      print_result(outcome(connection));
    }
  }

  void trespass() {
    const Request request{.operation = Operation::write, .size = 8};
    std::vector<Connection> connections = connect(encode(request), 3);
    Connection& owner = connections[0];
    const RemoteBuffer memory = decode_grant(owner.peer_private_data().view()).memory;

    write(owner, memory, "personal");
    print_result("the owner reads: " + read(owner, memory));
    print_result("another reads: " + read(connections[1], memory));
    write(connections[2], memory, "scribble");
    // On iWARP only a later operation shows that the server has dealt with the write.
    read(connections[2], memory);
    print_result("after another's write the owner reads: " + read(owner, memory));
  }

 private:
  static std::string outcome(const Connection& connection) {
    if (connection.is_open()) return "accepted";
    const auto reason = decode_refusal(connection.peer_private_data().view());
    return reason ? "refused: " + escape(*reason) : "failed: " + connection.diagnostic();
  }

  std::vector<Connection> connect(const std::string& data, std::size_t count) {
    asio_rdma::Connector connector(context_,
                                   {.private_data = data, .send_depth = 2, .receive_depth = 0});
    std::vector<Connection> connections(count);
    for (Connection& place : connections) {
      connector.async_connect(
          server_, [&place](error_code, Connection connection) { place = std::move(connection); });
    }
    run();
    return connections;
  }

  void write(Connection& connection, RemoteBuffer memory, std::string_view text) {
    connection.async_write(asio::buffer(text), memory, [](error_code, std::size_t) {});
    run();
  }

  std::string read(Connection& connection, RemoteBuffer memory) {
    std::string text(memory.size, '\0');
    connection.async_read(asio::buffer(text), memory, [&text](error_code error, std::size_t) {
      text = error ? "denied: " + error.message() : escape(text);
    });
    run();
    return text;
  }

  void run() {
    context_.restart();
    context_.run();
  }

  asio::io_context context_;
  asio_rdma::Endpoint server_;
};

}  // namespace

int main(int argc, char** argv) try {
  const std::map<std::string_view, void (RudeClient::*)()> modes{
      {"junk", &RudeClient::junk},
      {"flood", &RudeClient::flood},
      {"trespass", &RudeClient::trespass}};
  if (argc != 4 || !modes.contains(argv[3])) {
    throw std::invalid_argument("arguments: ADDRESS PORT junk|flood|trespass");
  }
  RudeClient client({asio::ip::make_address(argv[1]),
                     static_cast<std::uint16_t>(parse_integer(argv[2], 1, UINT16_MAX))});
  (client.*modes.at(argv[3]))();
} catch (const std::exception& error) {
  say(error.what());
  return 1;
}
