# What needs no device is a library, so that the unit tests can reach it.
add_library(rdma_client_logic STATIC histogram.cpp ledger.cpp options.cpp report.cpp)
target_link_libraries(rdma_client_logic PUBLIC programs_common)

add_executable(rdma_client
  client.cpp datagram_workload.cpp dialer.cpp large_message.cpp main.cpp progress.cpp workload.cpp)
target_link_libraries(rdma_client PRIVATE rdma_client_logic RdmaCore::rdmacm)
install_program(rdma_client)
