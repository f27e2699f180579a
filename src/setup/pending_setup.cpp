#include <asio_rdma/connect_request.hpp>
#include <asio_rdma/route.hpp>

#include "setup/held_handshake.hpp"

namespace asio_rdma {
namespace detail {
namespace {

const std::shared_ptr<HeldHandshake>& unless_empty(const std::shared_ptr<HeldHandshake>& held) {
  if (!held) throw Failure(asio::error::bad_descriptor, "the route or request is empty");
  return held;
}

}  // namespace

void PendingSetup::use_domain(const ProtectionDomain& domain) {
  locked(unless_empty(handshake),
         [&](HeldHandshake& held) { held.use_domain(from_public(domain)); });
}

void PendingSetup::reject(const PrivateData& data) {
  locked(unless_empty(handshake), [&](HeldHandshake& held) { held.reject(data); });
}

void PendingSetup::Proceed::operator()(ConnectOperation& operation) const {
  operation.result = Connection(serving.executor);
  if (!handshake) return complete_alone(io, operation, asio::error::bad_descriptor);
  handshake->proceed(operation, serving, options);
}

}  // namespace detail

void Route::use_domain(const ProtectionDomain& domain, error_code& error) {
  verbs::capture(error, [&] { use_domain(domain); });
}

void ConnectRequest::use_domain(const ProtectionDomain& domain, error_code& error) {
  verbs::capture(error, [&] { use_domain(domain); });
}

void ConnectRequest::reject(const PrivateData& data, error_code& error) {
  verbs::capture(error, [&] { reject(data); });
}

}  // namespace asio_rdma
