// TLS, HTTP and WebSocket on a stream.

#include <openssl/evp.h>
#include <openssl/x509.h>

#include <asio_rdma/beast.hpp>
#include <boost/asio/ssl/stream.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <boost/beast/websocket/stream.hpp>

#include "support/streams.hpp"

namespace asio_rdma::test {
namespace {

namespace beast = boost::beast;
namespace http = beast::http;
namespace ssl = asio::ssl;

// Without compression, which takes long to compile.
using WebSocket = beast::websocket::stream<Stream, false>;

static_assert(beast::is_async_stream<Stream>::value);
static_assert(beast::has_get_executor<Stream>::value);
static_assert(beast::is_async_stream<ssl::stream<Stream>>::value);
static_assert(std::same_as<beast::lowest_layer_type<WebSocket>, Stream>);
static_assert(std::same_as<ssl::stream<Stream>::lowest_layer_type, Stream>);

/// Gives the server a new self-signed certificate, and has the client trust only that.
void certify(ssl::context& server, ssl::context& client) {
  const std::unique_ptr<EVP_PKEY, decltype(&EVP_PKEY_free)> key(
      EVP_PKEY_Q_keygen(nullptr, nullptr, "ED25519"), EVP_PKEY_free);
  const std::unique_ptr<X509, decltype(&X509_free)> certificate(X509_new(), X509_free);
  X509_gmtime_adj(X509_getm_notBefore(certificate.get()), -60);
  X509_gmtime_adj(X509_getm_notAfter(certificate.get()), 3600);
  X509_set_pubkey(certificate.get(), key.get());
  X509_NAME* const name = X509_get_subject_name(certificate.get());
  X509_NAME_add_entry_by_txt(name, "CN", MBSTRING_ASC,
                             reinterpret_cast<const unsigned char*>("test"), -1, -1, 0);
  X509_set_issuer_name(certificate.get(), name);
  REQUIRE(X509_sign(certificate.get(), key.get(), nullptr) > 0);
  REQUIRE(SSL_CTX_use_certificate(server.native_handle(), certificate.get()) == 1);
  REQUIRE(SSL_CTX_use_PrivateKey(server.native_handle(), key.get()) == 1);
  X509_STORE_add_cert(SSL_CTX_get_cert_store(client.native_handle()), certificate.get());
  client.set_verify_mode(ssl::verify_peer);
}

template <class Result>
struct Both {
  void require_success(Bed& bed) const {
    REQUIRE(bed.await(first).error() == success);
    REQUIRE(bed.await(second).error() == success);
  }

  Outcome<Result> first;
  Outcome<Result> second;
};

struct WebSockets : Streams {
  WebSockets() {
    const Both<std::monostate> shaken;
    serving.async_accept(shaken.first);
    calling.async_handshake("host", "/", shaken.second);
    shaken.require_success(*this);
  }

  WebSocket calling{std::move(client)};
  WebSocket serving{std::move(server)};
  beast::flat_buffer buffer;
};

}  // namespace

TEST_CASE_FIXTURE(Streams, "TLS makes its handshake, carries bytes and shuts down cleanly") {
  ssl::context server_context(ssl::context::tls_server);
  ssl::context client_context(ssl::context::tls_client);
  certify(server_context, client_context);
  ssl::stream<Stream> calling(std::move(client), client_context);
  ssl::stream<Stream> serving(std::move(server), server_context);
  const Both<std::monostate> shaken;
  calling.async_handshake(ssl::stream_base::client, shaken.first);
  serving.async_handshake(ssl::stream_base::server, shaken.second);
  shaken.require_success(*this);

  const Bytes bytes = pattern(500'000);
  Bytes received(bytes.size());
  const Both<std::size_t> moved;
  asio::async_write(calling, asio::buffer(bytes), moved.first);
  asio::async_read(serving, asio::buffer(received), moved.second);
  moved.require_success(*this);
  CHECK((received == bytes));

  const Both<std::monostate> ended;
  calling.async_shutdown(ended.first);
  serving.async_shutdown(ended.second);
  ended.require_success(*this);
  CHECK(await(start_close(calling.lowest_layer())).error() == success);
  CHECK(read_up_to(serving.next_layer(), 1).error == asio::error::eof);
}

TEST_CASE_FIXTURE(Streams, "HTTP carries a chunked request, and then sees the end of the stream") {
  http::request<http::string_body> sent(http::verb::post, "/upload", 11,
                                        text_of(asio::buffer(pattern(500'000))));
  sent.chunked(true);
  http::request<http::string_body> received;
  beast::flat_buffer buffer;
  const Both<std::size_t> moved;
  http::async_write(client, sent, moved.first);
  http::async_read(server, buffer, received, moved.second);
  moved.require_success(*this);
  CHECK(received.target() == "/upload");
  CHECK((received.body() == sent.body()));

  client.shutdown(Stream::shutdown_send);
  received = {};
  const Sized next;
  http::async_read(server, buffer, received, next);
  CHECK(await(next).error() == http::error::end_of_stream);
}

TEST_CASE_FIXTURE(WebSockets, "WebSocket carries a message and closes cleanly") {
  const Bytes bytes = pattern(500'000);
  const Both<std::size_t> moved;
  calling.binary(true);
  calling.async_write(asio::buffer(bytes), moved.first);
  serving.async_read(buffer, moved.second);
  moved.require_success(*this);
  CHECK((bytes_of(buffer.data()) == bytes));

  const Outcome<> closed;
  const Sized next;
  calling.async_close(beast::websocket::close_code::normal, closed);
  serving.async_read(buffer, next);
  CHECK(await(closed).error() == success);
  CHECK(await(next).error() == beast::websocket::error::closed);
  CHECK_FALSE(calling.next_layer().is_open());
  CHECK_FALSE(serving.next_layer().is_open());
  run_dry();
}

TEST_CASE_FIXTURE(WebSockets, "WebSocket's idle timeout closes the stream") {
  serving.set_option(beast::websocket::stream_base::timeout{1s, 100ms, false});
  const Sized next;
  serving.async_read(buffer, next);
  CHECK(await(next).error() == beast::error::timeout);
  CHECK_FALSE(serving.next_layer().is_open());
}

}  // namespace asio_rdma::test
