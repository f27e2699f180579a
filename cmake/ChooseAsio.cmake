# All that differs between Boost.Asio and standalone Asio. It sets:
#   asio_headers   The target that the library's users need.
#   asio_folders   Its include folders.
#   asio_macros    What the library and its users must both define.
#   asio_header    The header that includes all of Asio.

set(ASIO_RDMA_ASIO_DEFINITIONS "" CACHE STRING
  "Asio's macros for the library and its users, such as BOOST_ASIO_HAS_IO_URING;BOOST_ASIO_DISABLE_EPOLL")
set(asio_macros ${ASIO_RDMA_ASIO_DEFINITIONS})

if(ASIO_RDMA_STANDALONE)
  # Only src/ uses Boost then, and only its containers and byte order.
  find_package(Boost 1.74 CONFIG REQUIRED)
  find_package(StandaloneAsio 1.26 REQUIRED)
  set(asio_headers StandaloneAsio::headers)
  set(asio_folders ${StandaloneAsio_INCLUDE_DIR})
  list(APPEND asio_macros ASIO_RDMA_STANDALONE)
  set(asio_header asio.hpp)
  set(asio_dependency "StandaloneAsio ${StandaloneAsio_VERSION} EXACT")
  set(ASIO_RDMA_BUILD_PROGRAMS OFF)
  set(ASIO_RDMA_BUILD_BENCHMARKS OFF)
else()
  find_package(Boost 1.81 CONFIG)
  if(NOT Boost_FOUND)
    message(FATAL_ERROR "asio_rdma needs Boost 1.81 or newer. With an older one, use standalone Asio: "
      "-DASIO_RDMA_STANDALONE=ON, as docs/installing.md shows.")
  endif()
  set(asio_headers Boost::headers)
  set(asio_folders ${Boost_INCLUDE_DIRS})
  set(asio_header boost/asio.hpp)
  set(asio_dependency "Boost ${Boost_VERSION} EXACT CONFIG")
endif()
