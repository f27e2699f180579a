option(ASIO_RDMA_BENCHMARK_PEERS "Build the benchmarks of UCX and libfabric, if they are found" OFF)

set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_library(bench_frame STATIC counting.cpp program.cpp settings.cpp)
target_include_directories(bench_frame PUBLIC . ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(bench_frame PUBLIC Boost::headers Threads::Threads)

add_library(bench_links STATIC bare_link.cpp link.cpp)
target_link_libraries(bench_links PUBLIC bench_frame asio_rdma RdmaCore::rdmacm)

add_executable(rdma_bench
  bare_loops.cpp
  closes.cpp
  crowds.cpp
  main.cpp
  messages.cpp
  process_usage.cpp
  reconnects.cpp
  round_trips.cpp
  socket_crowds.cpp
  streams.cpp
  transfers.cpp)
target_link_libraries(rdma_bench PRIVATE bench_links)

add_executable(polled_bench polled.cpp polled_peers.cpp)
target_link_libraries(polled_bench PRIVATE bench_links)

# A peer that is missing leaves its lines of the table empty, and the others are still measured.
add_custom_target(peer_benches)
if(ASIO_RDMA_BENCHMARK_PEERS)
  find_package(ucx CONFIG)
  if(ucx_FOUND)
    add_executable(ucx_bench peers/ucx.cpp)
    target_link_libraries(ucx_bench PRIVATE bench_frame ucx::ucp ucx::ucs)
    add_dependencies(peer_benches ucx_bench)
  endif()

  find_package(PkgConfig REQUIRED)
  pkg_check_modules(fabric IMPORTED_TARGET libfabric>=1.17)
  if(fabric_FOUND)
    add_executable(rxm_bench peers/rxm.cpp)
    target_link_libraries(rxm_bench PRIVATE bench_frame PkgConfig::fabric)
    add_dependencies(peer_benches rxm_bench)
  endif()
endif()
