#pragma once

#include <string_view>

namespace asio_rdma::verbs {

/// Writes a line to standard error, unless the program has silenced the notices.
void give_notice(std::string_view text) noexcept;

}  // namespace asio_rdma::verbs
