#include <asio_rdma/connect_request.hpp>
#include <asio_rdma/route.hpp>

#include "connection/handshake.hpp"
#include "connection/settings.hpp"

namespace asio_rdma {
namespace detail {
namespace {

Failure used_up() {
  return {asio::error::bad_descriptor, "the route or request is empty, or has been used"};
}

}  // namespace

PendingSetup& PendingSetup::operator=(PendingSetup&& other) noexcept {
  if (this != &other) {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
  }
  return *this;
}

void PendingSetup::use_domain(const ProtectionDomain& domain) {
  if (!handshake) throw used_up();
  const Lock lock = handshake->lock();
  handshake->use_domain(from_public(domain));
}

void PendingSetup::reject(const PrivateData& data) {
  if (!handshake) throw used_up();
  {
    const Lock lock = handshake->lock();
    handshake->reject(data);
  }
  handshake.reset();
}

void PendingSetup::proceed(ConnectOperation& operation, const IoExecutor& serving,
                           const ConnectionOptions& chosen) {
  if (!handshake) {
    operation.result = Connection(serving.executor);
    return complete_alone(io, operation, asio::error::bad_descriptor);
  }
  try {
    validate(chosen,
             handshake->is_server() ? PrivateData::max_accept_size : PrivateData::max_connect_size);
  } catch (const Failure& failure) {
    // Nothing has been sent, so the program can still try again, or reject.
    const Lock lock = handshake->begin(operation);
    operation.result = ConnectionState::make_failed(io, handshake->shared_engine(),
                                                    handshake->description(), failure);
    return handshake->complete(operation, failure.code());
  }
  std::exchange(handshake, nullptr)->proceed(operation, serving, chosen);
}

void PendingSetup::abandon() noexcept {
  if (!handshake) return;
  const Lock lock = handshake->lock();
  if (handshake->is_server()) return handshake->reject({});
  handshake->abort();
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
