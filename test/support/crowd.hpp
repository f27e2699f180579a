#pragma once

#include <sys/mman.h>

#include <atomic>
#include <fstream>
#include <list>

#include "faults/support/child.hpp"
#include "support/two_contexts.hpp"

namespace asio_rdma::test {

/// An echo server with default options, in a process of an ordinary user, and its clients. The
/// test must be in a process that has not used RDMA yet.
template <class Socket>
class Crowd : public Bed {
 public:
  /// What the server says of itself, a few times a second.
  struct Report {
    std::atomic<std::uint64_t> round;
    std::atomic<std::uint16_t> port;
    std::atomic<std::uint64_t> accepted_by_rdma;
    std::atomic<std::uint64_t> accepted_by_tcp;
    std::atomic<std::uint64_t> refused_for_memory;
    std::atomic<std::size_t> pinned_by_kernel;
    std::atomic<std::size_t> pinned_by_library;
    std::atomic<std::size_t> largest_end;
    /// Those that pin more than 64 KiB.
    std::atomic<std::size_t> grown_ends;
  };

  explicit Crowd(std::size_t kibibytes, const OptionsOf<Socket>& options = {})
      : server_([&] {
          become_user_limited_to(kibibytes);
          return serve(options);
        }),
        options_(options) {
    wait_for([this] { return report_.round != 0; });
  }

  error_code connect() {
    const Outcome<> connected;
    clients.emplace_back(io, options_).async_connect({rdma_address(), report_.port}, connected);
    return await(connected).error();
  }

  void check_echo(Socket& client, std::size_t size) {
    const Bytes request = pattern(size, ++requests_);
    Bytes reply;
    const Sized sent = begin_write(client, asio::buffer(request));
    for (Bytes room(size); reply.size() < size;) {
      const std::size_t received = value_of(begin_receive(client, room));
      reply.insert(reply.end(), room.data(), room.data() + received);
    }
    CHECK(value_of(sent) == size);
    CHECK((reply == request));
  }

  /// Has the client send and receive without a pause, until `is_bursting` is cleared.
  void begin_burst(Socket& client) {
    is_bursting = true;
    send_on(client);
    receive_on(client);
  }

  /// One that was made after this call.
  const Report& report() {
    for (const std::uint64_t round = report_.round; report_.round < round + 2;) run_for(10ms);
    return report_;
  }

  [[nodiscard]] std::string servers_output() const { return server_.output(); }

  bool is_bursting = false;
  std::list<Socket> clients;

 private:
  // Below the size from which a message is granted, and so needs no larger buffers.
  static constexpr std::size_t chunk_size = 60'000;

  struct Session {
    void serve() {
      socket.async_receive(asio::buffer(bytes), [this](error_code error, std::size_t size) {
        if (error) return socket.close();
        write(socket, asio::buffer(bytes, size), [this](error_code, std::size_t) { serve(); });
      });
    }
    Socket socket;
    Bytes bytes = Bytes(chunk_size);
  };

  template <class Handler>
  static void write(Socket& socket, asio::const_buffer bytes, Handler handler) {
    if constexpr (is_stream<Socket>) {
      asio::async_write(socket, bytes, handler);
    } else {
      socket.async_send(bytes, handler);
    }
  }
  static Sized begin_write(Socket& socket, asio::const_buffer bytes) {
    Sized written;
    write(socket, bytes, written);
    return written;
  }
  void send_on(Socket& client) {
    write(client, asio::buffer(chunk_), [&](error_code error, std::size_t) {
      if (is_bursting && !error) send_on(client);
    });
  }
  void receive_on(Socket& client) {
    client.async_receive(asio::buffer(sink_), [&](error_code error, std::size_t) {
      if (!error) receive_on(client);
    });
  }

  static std::size_t pinned_by_kernel() {
    std::ifstream status("/proc/self/status");
    std::size_t total = 0;
    for (std::string word; status >> word;) {
      std::size_t kibibytes = 0;
      if (word == "VmPin:" && status >> kibibytes) total += kibibytes << 10;
    }
    return total;
  }

  int serve(const OptionsOf<Socket>& options) {
    asio::io_context context;
    AcceptorOf<Socket> acceptor(context, {rdma_address(), 0}, options);
    report_.port = acceptor.local_endpoint().port();
    std::list<Session> sessions;
    const std::function<void()> accept = [&] {
      acceptor.async_accept([&](error_code error, Socket socket) {
        if (!error) sessions.emplace_back(Session{std::move(socket)}).serve();
        accept();
      });
    };
    asio::steady_timer timer(context);
    const std::function<void(error_code)> tell = [&](error_code) {
      std::size_t largest = 0;
      std::size_t grown = 0;
      for (const Session& session : sessions) {
        const std::size_t pinned = session.socket.statistics().pinned_bytes;
        largest = std::max(largest, pinned);
        if (pinned > 64 << 10) ++grown;
      }
      report_.largest_end = largest;
      report_.grown_ends = grown;
      report_.accepted_by_rdma = acceptor.statistics().accepted_by_rdma;
      report_.accepted_by_tcp = acceptor.statistics().accepted_by_tcp;
      report_.refused_for_memory = acceptor.statistics().refused_for_memory;
      report_.pinned_by_kernel = pinned_by_kernel();
      report_.pinned_by_library = pinned_memory().used;
      ++report_.round;
      timer.expires_after(200ms);
      timer.async_wait(tell);
    };
    accept();
    tell({});
    context.run();
    return 1;
  }

  Report& report_ = *new (mmap(nullptr, sizeof(Report), PROT_READ | PROT_WRITE,
                               MAP_SHARED | MAP_ANONYMOUS, -1, 0)) Report{};
  Child server_;
  OptionsOf<Socket> options_;
  std::size_t requests_ = 0;
  Bytes chunk_ = Bytes(chunk_size);
  Bytes sink_ = Bytes(chunk_size);
};

/// Under the usual limit of 8 MiB: `count` sockets answer, four more grow while further ones
/// connect, and in the end each pins at most `idle_size` again.
template <class Socket>
void check_crowd_fits(std::size_t count, std::size_t idle_size) {
  constexpr std::size_t busy_count = 4;
  constexpr std::size_t late_count = 10;
  Crowd<Socket> crowd(8 << 10);
  while (crowd.clients.size() < count) REQUIRE(crowd.connect() == success);
  for (Socket& client : crowd.clients) crowd.check_echo(client, 4096);
  CHECK(crowd.report().accepted_by_rdma == count);
  CHECK(crowd.report().largest_end <= idle_size);

  for (std::size_t index = 0; index < busy_count; ++index) {
    REQUIRE(crowd.connect() == success);
    crowd.begin_burst(crowd.clients.back());
  }
  wait_for([&] { return crowd.report().grown_ends == busy_count; });
  for (std::size_t index = 0; index < late_count; ++index) {
    REQUIRE(crowd.connect() == success);
    crowd.check_echo(crowd.clients.back(), 4096);
  }

  crowd.is_bursting = false;
  const auto limit = std::chrono::steady_clock::now() + 10s;
  while (crowd.report().largest_end > idle_size) REQUIRE(std::chrono::steady_clock::now() < limit);
  const auto& report = crowd.report();
  MESSAGE(crowd.clients.size(), " idle sockets pin ", report.pinned_by_kernel >> 10, " KiB");
  CHECK(report.refused_for_memory == 0);
  CHECK(report.pinned_by_kernel == report.pinned_by_library);
  // An adapter's completion queues come on top.
  if (rdma_device().is_emulated())
    CHECK(report.pinned_by_kernel == crowd.clients.size() * idle_size);
}

}  // namespace asio_rdma::test
