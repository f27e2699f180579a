# A user's project: it knows nothing of asio_rdma but the installed package and the examples' text.
cmake_minimum_required(VERSION 3.22)
project(user LANGUAGES CXX)

find_package(asio_rdma 0.1 REQUIRED)

add_executable(echo_client ../../apps/examples/callback_echo_client.cpp)
target_link_libraries(echo_client PRIVATE asio_rdma::asio_rdma)
