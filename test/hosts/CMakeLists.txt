add_executable(test_peer peer.cpp)
target_include_directories(test_peer PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/..)
target_link_libraries(test_peer PRIVATE asio_rdma doctest::doctest)
# It shares the tests' patterns of bytes, and is no test itself.
target_compile_definitions(test_peer PRIVATE DOCTEST_CONFIG_DISABLE)

add_suite(hosts hosts-test.sh ${CMAKE_RUNTIME_OUTPUT_DIRECTORY} ON host LABELS slow bed
  NEEDS test_peer PACKAGES guest iwarp SECONDS 60)
