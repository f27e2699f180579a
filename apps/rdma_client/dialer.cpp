#include "rdma_client/dialer.hpp"

#include <algorithm>
#include <asio_rdma/connector.hpp>

#include "common/addresses.hpp"
#include "common/diagnostics.hpp"
#include "common/escape.hpp"
#include "common/wire.hpp"

namespace programs {
namespace {

asio::ip::address source_for(const ClientOptions& options) {
  if (options.device) {
    const bool is_ipv6 = options.host.find(':') != std::string::npos;
    return address_of_device(*options.device, is_ipv6 ? Family::ipv6 : Family::ipv4);
  }
  return options.source.empty() ? asio::ip::address() : asio::ip::make_address(options.source);
}

Link make_link(asio_rdma::Connection connection, Request request) {
  const std::string_view answer = connection.peer_private_data().view();
  if (!has_magic(answer)) return {std::move(connection), request, {}, false};

  const Grant grant = decode_grant(answer);
  request.depth = std::min(request.depth, grant.depth);
  if (request.connection_echoes()) {
    // Every echo must find a receive.
    request.depth = static_cast<std::uint32_t>(
        std::min<std::size_t>(request.depth, connection.limits().receive_depth));
  }
  return {std::move(connection), request, grant, true};
}

}  // namespace

Dialer::Dialer(asio::io_context& context, const ClientOptions& options)
    : context_(context), options_(options), source_(source_for(options)) {}

void Dialer::dial(Request request, Handler on_link, FailureHandler on_failure) {
  request.seed = seeds_();
  // A connector has one set of options, and each request differs.
  const auto connector =
      std::make_shared<asio_rdma::Connector>(context_, options_.connection_options(request));
  connector->set_source_address(source_);
  auto on_connect = [this, connector, request, on_link = std::move(on_link),
                     on_failure = std::move(on_failure)](error_code error,
                                                         asio_rdma::Connection connection) {
    if (error && on_failure) return on_failure(describe_failure(error, connection));
    if (error) throw std::runtime_error(describe_failure(error, connection));
    server_ = connection.remote_endpoint();
    on_link(make_link(std::move(connection), request));
  };
  if (server_) {
    connector->async_connect(*server_, std::move(on_connect));
  } else {
    connector->async_connect(options_.host, std::to_string(options_.port), std::move(on_connect));
  }
}

std::string Dialer::describe_failure(error_code error,
                                     const asio_rdma::Connection& connection) const {
  const std::string server = options_.host + " port " + std::to_string(options_.port);
  if (const auto reason = decode_refusal(connection.peer_private_data().view())) {
    return "refused by " + server + ": " + escape(*reason);
  }
  // Another kind of server may have given its reason as plain text.
  const std::string_view data = connection.peer_private_data().view();
  const std::string_view words = data.substr(0, data.find('\0'));
  return "cannot connect to " + server + ": " + explain(error, connection) +
         (words.empty() ? "" : "; it says: " + escape(words));
}

}  // namespace programs
