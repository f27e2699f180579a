// A TLS WebSocket echo server on four threads, and a client that checks it, on websocketpp.
//
//   websocketpp_echo PORT        serves
//   websocketpp_echo PORT HOST   exchanges messages on eight connections

#include <iostream>
#include <string>
#include <thread>
#include <vector>
#include <websocketpp/client.hpp>
#include <websocketpp/config/asio.hpp>
#include <websocketpp/config/asio_client.hpp>
#include <websocketpp/server.hpp>

#include "root_certificates.hpp"
#include "server_certificate.hpp"

namespace {

using Handle = websocketpp::connection_hdl;
using TlsContext = boost::asio::ssl::context;

template <class Endpoint>
void prepare(Endpoint& endpoint, void (*load)(TlsContext&)) {
  endpoint.clear_access_channels(websocketpp::log::alevel::all);
  endpoint.init_asio();
  endpoint.set_tls_init_handler([load](const Handle&) {
    auto context = std::make_shared<TlsContext>(TlsContext::tls);
    load(*context);
    return context;
  });
}

void serve(std::uint16_t port) {
  websocketpp::server<websocketpp::config::asio_tls> server;
  prepare(server, load_server_certificate);
  server.set_message_handler([&](const Handle& client, const auto& message) {
    server.send(client, message->get_payload(), message->get_opcode());
  });
  server.listen(port);
  server.start_accept();
  std::vector<std::jthread> threads(4);
  for (std::jthread& thread : threads) thread = std::jthread([&] { server.run(); });
}

std::string message_of(std::size_t number) {
  return std::string(1 + number * 997, static_cast<char>('a' + number));
}

void call(const std::string& address) {
  constexpr std::size_t messages = 20;
  websocketpp::client<websocketpp::config::asio_tls_client> client;
  prepare(client, load_root_certificates);
  std::vector<std::size_t> echoes(8);
  std::size_t right = 0;
  for (std::size_t& count : echoes) {
    websocketpp::lib::error_code error;
    const auto connection = client.get_connection(address, error);
    if (error) throw std::system_error(error);
    connection->set_open_handler([&](const Handle& server) {
      for (std::size_t number = 0; number < messages; ++number) {
        client.send(server, message_of(number), websocketpp::frame::opcode::text);
      }
    });
    connection->set_message_handler([&](const Handle& server, const auto& message) {
      if (message->get_payload() == message_of(count)) ++right;
      if (++count == messages) client.close(server, websocketpp::close::status::normal, "");
    });
    client.connect(connection);
  }
  client.run();
  std::cout << right << " echoes verified\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  if (words.size() == 2) {
    call("wss://" + words[1] + ':' + words[0]);
  } else {
    serve(static_cast<std::uint16_t>(std::stoi(words.at(0))));
  }
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
