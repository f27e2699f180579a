add_executable(rdma_bench
  bare_link.cpp
  bare_loops.cpp
  crowds.cpp
  link.cpp
  main.cpp
  process_usage.cpp
  round_trips.cpp
  settings.cpp
  streams.cpp
  transfers.cpp)
target_link_libraries(rdma_bench PRIVATE asio_rdma RdmaCore::rdmacm)
set_target_properties(rdma_bench PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 0)
