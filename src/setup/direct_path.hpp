#pragma once

#include <asio_rdma/direct_connector.hpp>
#include <optional>
#include <vector>

/// The choices that rdma_cm makes on the other path. No I/O. These throw a `Failure`.
namespace asio_rdma::detail {

/// The port that `options` name, if it can carry such a connection.
const Port& choose_port(const std::vector<Port>& ports, const DirectOptions& options);

/// Nothing where the LID serves.
std::optional<GidEntry> choose_gid(const Port& port, std::optional<unsigned> index);

void validate(const QueuePairAddress& remote, const QueuePairAddress& local);

}  // namespace asio_rdma::detail
