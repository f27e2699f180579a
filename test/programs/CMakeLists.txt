add_test_program(programs_unit_tests unit)
target_link_libraries(programs_unit_tests PRIVATE rdma_client_logic rdma_pingpong_logic)
add_test(NAME programs_unit_tests COMMAND programs_unit_tests)

# Peers that misbehave on purpose, for the scripts in this folder.
foreach(peer faulty_server rude_client)
  add_executable(${peer} peer/${peer}.cpp)
  target_link_libraries(${peer} PRIVATE programs_common)
endforeach()
