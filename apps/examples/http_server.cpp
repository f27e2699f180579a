// An HTTP file server on Beast. With the two types from the comments, it is a TCP server.

#include <algorithm>
#include <asio_rdma/stream_acceptor.hpp>
#include <boost/asio/co_spawn.hpp>
#include <boost/asio/detached.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/redirect_error.hpp>
#include <boost/asio/use_awaitable.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http.hpp>
#include <filesystem>
#include <iostream>

using Socket = asio_rdma::Stream;            // asio::ip::tcp::socket
using Acceptor = asio_rdma::StreamAcceptor;  // asio::ip::tcp::acceptor

namespace asio = boost::asio;
namespace http = boost::beast::http;
namespace fs = std::filesystem;
using boost::system::error_code;
using Request = http::request<http::empty_body>;

// Empty unless it is a regular file that lies in `root` once `..` and links are resolved.
fs::path find_file(const fs::path& root, std::string_view target) {
  std::error_code error;
  const fs::path name = target.substr(0, target.find('?'));
  const fs::path file = fs::canonical(root / name.relative_path(), error);
  const bool is_inside = std::ranges::mismatch(root, file).in1 == root.end();
  return is_inside && fs::is_regular_file(file, error) ? file : fs::path();
}

template <class Body>
asio::awaitable<void> reply(Socket& socket, const Request& request, http::status status,
                            typename Body::value_type body) {
  http::response<Body> response(status, request.version(), std::move(body));
  response.keep_alive(request.keep_alive());
  response.prepare_payload();
  co_await http::async_write(socket, response, asio::use_awaitable);
}

asio::awaitable<void> answer(Socket& socket, const Request& request, const fs::path& root) {
  if (request.method() != http::verb::get) {
    return reply<http::empty_body>(socket, request, http::status::not_implemented, {});
  }
  error_code error;
  http::file_body::value_type file;
  file.open(find_file(root, request.target()).c_str(), boost::beast::file_mode::scan, error);
  if (error) return reply<http::empty_body>(socket, request, http::status::not_found, {});
  return reply<http::file_body>(socket, request, http::status::ok, std::move(file));
}

// Ends by an exception when the client leaves.
asio::awaitable<void> serve_client(Socket socket, fs::path root) {
  boost::beast::flat_buffer buffer;
  for (bool keep_alive = true; keep_alive;) {
    Request request;
    co_await http::async_read(socket, buffer, request, asio::use_awaitable);
    co_await answer(socket, request, root);
    keep_alive = request.keep_alive();
  }
  socket.shutdown(Socket::shutdown_send);
}

asio::awaitable<void> serve(Acceptor acceptor, fs::path root) {
  std::cout << "listening on " << acceptor.local_endpoint() << std::endl;
  while (acceptor.is_open()) {
    error_code error;
    Socket socket = co_await acceptor.async_accept(redirect_error(asio::use_awaitable, error));
    if (error) {
      std::cerr << error.message() << '\n';
    } else {
      co_spawn(acceptor.get_executor(), serve_client(std::move(socket), root), asio::detached);
    }
  }
}

int main(int argc, char** argv) try {
  if (argc != 2 && argc != 3) throw std::invalid_argument("arguments: FOLDER [PORT]");
  const asio::ip::tcp::endpoint everywhere(
      asio::ip::tcp::v4(), static_cast<std::uint16_t>(argc > 2 ? std::stoi(argv[2]) : 8080));
  asio::io_context context;
  co_spawn(context, serve(Acceptor(context, everywhere), fs::canonical(argv[1])), asio::detached);
  context.run();
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
