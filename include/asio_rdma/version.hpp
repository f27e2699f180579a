#pragma once

#include <string_view>

namespace asio_rdma {

/// The version of the compiled library, as "MAJOR.MINOR.PATCH".
std::string_view version() noexcept;

}  // namespace asio_rdma
