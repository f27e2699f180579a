#pragma once

#include "engine/io_object.hpp"
#include "memory/domain.hpp"
#include "message/link.hpp"

namespace asio_rdma::detail {

/// Registers as much of `bytes` as the budget allows, for one transfer. A large pin is made off the
/// loop: it is pending at first, and `owner` is then visited. The pin counts in `pinned_bytes`, and
/// must be destroyed with the owner's lock. Null if memory has run out.
std::shared_ptr<const messages::Pin> make_pin(IoObject& owner,
                                              const std::shared_ptr<Domain>& domain,
                                              asio::mutable_buffer bytes, messages::Use use,
                                              std::size_t& pinned_bytes) noexcept;

/// The `ibv_access_flags` that `use` needs.
constexpr unsigned access_for(messages::Use use) noexcept {
  return use == messages::Use::target ? IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE : 0;
}

}  // namespace asio_rdma::detail
