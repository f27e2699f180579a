# A user's project. install-test.sh copies it out of the checkout, with an example as its source.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(asio_rdma GIT_REPOSITORY ${GIT_URL} GIT_TAG main)
  FetchContent_MakeAvailable(asio_rdma)
elseif(SUBDIRECTORY)
  add_subdirectory(${SUBDIRECTORY} asio_rdma)
else()
  set(VERSION 0.2 CACHE STRING "The version to ask for")
  find_package(asio_rdma ${VERSION} REQUIRED)
endif()

add_executable(echo_client echo_client.cpp)
target_link_libraries(echo_client PRIVATE asio_rdma::asio_rdma)
