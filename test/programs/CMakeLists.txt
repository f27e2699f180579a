find_package(doctest REQUIRED)

add_executable(programs_unit_tests
  unit/handshake_test.cpp unit/histogram_test.cpp unit/main.cpp unit/numbers_test.cpp
  unit/options_test.cpp unit/pattern_test.cpp)
target_link_libraries(programs_unit_tests PRIVATE rdma_client_logic doctest::doctest)
add_test(NAME programs_unit_tests COMMAND programs_unit_tests)

# Peers that misbehave on purpose, for the scripts in this folder.
foreach(peer faulty_server rude_client)
  add_executable(${peer} peer/${peer}.cpp)
  target_link_libraries(${peer} PRIVATE programs_common)
endforeach()
