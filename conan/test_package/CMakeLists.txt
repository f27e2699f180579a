cmake_minimum_required(VERSION 3.22)
project(test_package LANGUAGES CXX)

find_package(asio_rdma CONFIG REQUIRED)

add_executable(test_package main.cpp)
target_link_libraries(test_package PRIVATE asio_rdma::asio_rdma)
