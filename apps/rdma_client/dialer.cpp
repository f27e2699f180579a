#include "rdma_client/dialer.hpp"

#include <algorithm>
#include <asio_rdma/connector.hpp>

#include "common/diagnostics.hpp"
#include "common/escape.hpp"
#include "common/wire.hpp"

namespace programs {
namespace {

asio_rdma::ConnectionOptions options_for(const Request& request) {
  // Even a test that needs no receive has a small one, for a server that turns out not to be ours.
  constexpr std::uint64_t least_buffer_size = 64;
  const bool echoed = request.operation == Operation::send;
  return {.private_data = encode(request),
          .send_depth = request.depth,
          .receive_depth = echoed ? request.depth : 1,
          .receive_buffer_size = std::max(echoed ? request.size : 0, least_buffer_size),
          .read_depth = Request::read_depth};
}

Link make_link(asio_rdma::Connection connection, Request request) {
  const std::string_view answer = connection.peer_private_data().view();
  if (!has_magic(answer)) return {std::move(connection), request, {}, false};

  const Grant grant = decode_grant(answer);
  request.depth = std::min(request.depth, grant.depth);
  if (request.operation == Operation::send) {
    // Every echo must find a receive.
    request.depth = static_cast<std::uint32_t>(
        std::min<std::size_t>(request.depth, connection.limits().receive_depth));
  }
  return {std::move(connection), request, grant.memory, true};
}

}  // namespace

void Dialer::dial(Request request, Handler on_link) {
  request.seed = seeds_();
  // A connector has one set of options, and each request differs.
  const auto connector = std::make_shared<asio_rdma::Connector>(context_, options_for(request));
  if (!options_.source.empty()) {
    connector->set_source_address(asio::ip::make_address(options_.source));
  }
  auto on_connect = [this, connector, request, on_link = std::move(on_link)](
                        error_code error, asio_rdma::Connection connection) {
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
  return "cannot connect to " + server + ": " + explain(error, connection);
}

}  // namespace programs
