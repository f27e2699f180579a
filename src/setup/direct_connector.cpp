#include <asio_rdma/direct_connector.hpp>

#include "setup/direct_setup.hpp"

namespace asio_rdma {

DirectConnector& DirectConnector::operator=(DirectConnector&& other) noexcept {
  if (this != &other) {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
  }
  return *this;
}

DirectConnector::~DirectConnector() { detail::locked(setup_, &detail::DirectSetup::close); }

void DirectConnector::prepare(const ProtectionDomain& domain, const DirectOptions& direct,
                              const ConnectionOptions& options) {
  const auto setup = std::make_shared<detail::DirectSetup>(detail::engine_of(get_executor()));
  try {
    local_ = setup->prepare(detail::from_public(domain), direct, options);
  } catch (...) {
    detail::locked(setup, &detail::DirectSetup::close);
    throw;
  }
  setup_ = setup;
}

void DirectConnector::prepare(const ProtectionDomain& domain, const DirectOptions& direct,
                              const ConnectionOptions& options, error_code& error) {
  verbs::capture(error, [&] { prepare(domain, direct, options); });
}

Connection DirectConnector::connect(const QueuePairAddress& remote) {
  if (!setup_) throw verbs::Failure(asio::error::bad_descriptor, "the DirectConnector has failed");
  Connection connection(get_executor());
  setup_->connect(remote, connection);
  return connection;
}

Connection DirectConnector::connect(const QueuePairAddress& remote, error_code& error) {
  return verbs::capture(error, [&] { return connect(remote); });
}

}  // namespace asio_rdma
