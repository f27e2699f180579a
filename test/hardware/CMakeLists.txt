# What run.sh runs.
set(programs device_tests stream_tests beast_tests token_tests thread_tests
  rdma_info rdma_server rdma_client rdma_cat stream_echo test_peer)
if(TARGET allocation_tests)
  list(APPEND programs allocation_tests)
endif()
add_custom_target(hardware_tests)
add_dependencies(hardware_tests ${programs})

add_suite(hardware hardware-test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ON host LABELS slow bed
  NEEDS hardware_tests PACKAGES guest ssh SECONDS 90)
