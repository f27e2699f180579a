#include <asio_rdma/version.hpp>

namespace asio_rdma {

static_assert(ASIO_RDMA_VERSION == ASIO_RDMA_PROJECT_NUMBER,
              "version.hpp and CMakeLists.txt differ");

std::string_view version() noexcept { return ASIO_RDMA_PROJECT_VERSION; }

}  // namespace asio_rdma
