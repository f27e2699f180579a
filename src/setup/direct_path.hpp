#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <functional>
#include <optional>
#include <vector>

/// The choices that rdma_cm makes on the other path. No I/O. These throw a `Failure`.
namespace asio_rdma::detail {

/// The port that `options` name, if it can carry such a connection.
const Port& choose_port(const std::vector<Port>& ports, const DirectOptions& options);

/// Nothing where the LID serves. `is_own` tells the addresses of this network namespace.
std::optional<GidEntry> choose_gid(const Port& port, std::optional<unsigned> index,
                                   const std::function<bool(const asio::ip::address&)>& is_own);

void validate(const QueuePairAddress& remote, const QueuePairAddress& local);

}  // namespace asio_rdma::detail
