#include <asio_rdma/version.hpp>

namespace asio_rdma {

std::string_view version() noexcept { return ASIO_RDMA_VERSION; }

}  // namespace asio_rdma
