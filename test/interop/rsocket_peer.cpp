// A peer on librdmacm's own rsocket calls.
//
//   rsocket_peer listen|connect ADDRESS PORT send-first|receive-first|pausing|ping [COUNT]
//
// The first three send standard input and receive to standard output, one after the other.
// `pausing` rests in the middle of each, for longer than a Stream keeps its large buffers.
// `ping` begins at the end of standard input.

#include <arpa/inet.h>
#include <rdma/rsocket.h>

#include <array>
#include <cerrno>
#include <chrono>
#include <cstdint>
#include <iostream>
#include <limits>
#include <string>
#include <system_error>
#include <thread>
#include <vector>

namespace {

template <class Result>
Result require(Result result, const char* call) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), call);
  return result;
}

int connect_to(sockaddr_in address) {
  const int socket = require(rsocket(AF_INET, SOCK_STREAM, 0), "rsocket");
  require(rconnect(socket, reinterpret_cast<sockaddr*>(&address), sizeof address), "rconnect");
  return socket;
}

int accept_at(sockaddr_in address) {
  const int listener = require(rsocket(AF_INET, SOCK_STREAM, 0), "rsocket");
  socklen_t size = sizeof address;
  require(rbind(listener, reinterpret_cast<sockaddr*>(&address), size), "rbind");
  require(rlisten(listener, 1), "rlisten");
  require(rgetsockname(listener, reinterpret_cast<sockaddr*>(&address), &size), "rgetsockname");
  std::cerr << "listening on :" + std::to_string(ntohs(address.sin_port)) + '\n';
  return require(raccept(listener, nullptr, nullptr), "raccept");
}

void send_all(int socket, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t sent = require(rsend(socket, bytes.data(), bytes.size(), 0), "rsend");
    bytes.remove_prefix(static_cast<std::size_t>(sent));
  }
}

/// Rests once, after a megabyte, without any call of librdmacm's.
class Pause {
 public:
  explicit Pause(bool is_wanted) : is_due_(is_wanted) {}

  void after(std::streamsize size) {
    moved_ += size;
    if (!is_due_ || moved_ < 1'000'000) return;
    is_due_ = false;
    std::this_thread::sleep_for(std::chrono::seconds(5));
  }

 private:
  bool is_due_;
  std::streamsize moved_ = 0;
};

// In sizes that fit the ring's pieces in no regular way.
void send_input(int socket, Pause pause) {
  constexpr std::array<std::streamsize, 5> sizes{1, 70001, 13, 4096, 200003};
  std::vector<char> buffer(static_cast<std::size_t>(sizes.back()));
  for (std::size_t turn = 0; std::cin; ++turn) {
    std::cin.read(buffer.data(), sizes[turn % sizes.size()]);
    send_all(socket, {buffer.data(), static_cast<std::size_t>(std::cin.gcount())});
    pause.after(std::cin.gcount());
  }
  require(rshutdown(socket, SHUT_WR), "rshutdown");
}

void receive_output(int socket, Pause pause) {
  std::vector<char> buffer(50000);
  while (const ssize_t size = require(rrecv(socket, buffer.data(), buffer.size(), 0), "rrecv")) {
    std::cout.write(buffer.data(), size);
    pause.after(size);
  }
}

// Each waits for its echo, so none can be merged: there is a data notice each way for every one.
void ping(int socket, unsigned long count) {
  std::cin.ignore(std::numeric_limits<std::streamsize>::max());
  for (unsigned long number = 0; number < count; ++number) {
    const std::string text = std::to_string(number);
    std::string echo(text.size(), '\0');
    send_all(socket, text);
    require(rrecv(socket, echo.data(), echo.size(), MSG_WAITALL), "rrecv");
    if (echo != text) throw std::runtime_error("the echo of " + text + " differs");
  }
  require(rshutdown(socket, SHUT_WR), "rshutdown");
  std::cout << count << " echoes verified\n";
}

}  // namespace

int main(int argc, char** argv) try {
  const std::vector<std::string> words(argv + 1, argv + argc);
  sockaddr_in address{};
  address.sin_family = AF_INET;
  address.sin_port = htons(static_cast<std::uint16_t>(std::stoi(words.at(2))));
  if (inet_pton(AF_INET, words[1].c_str(), &address.sin_addr) != 1) {
    throw std::invalid_argument("not an IPv4 address: " + words[1]);
  }
  const std::string& mode = words.at(3);

  const int socket = words[0] == "listen" ? accept_at(address) : connect_to(address);
  if (mode == "ping") ping(socket, std::stoul(words.at(4)));
  const Pause pause(mode == "pausing");
  if (mode == "send-first") send_input(socket, pause);
  receive_output(socket, pause);
  if (mode == "receive-first" || mode == "pausing") send_input(socket, pause);
  require(rclose(socket), "rclose");
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
