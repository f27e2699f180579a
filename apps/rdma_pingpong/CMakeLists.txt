# What needs no device is a library, so that the unit tests can reach it.
add_library(rdma_pingpong_logic STATIC payload.cpp record.cpp)
target_link_libraries(rdma_pingpong_logic PUBLIC programs_common)

add_executable(rdma_pingpong exchange.cpp main.cpp options.cpp pingpong.cpp rally.cpp report.cpp)
target_link_libraries(rdma_pingpong PRIVATE rdma_pingpong_logic)
install_program(rdma_pingpong)
