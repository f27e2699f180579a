add_test_program(programs_unit_tests unit)
target_link_libraries(programs_unit_tests PRIVATE rdma_client_logic rdma_pingpong_logic)
add_test(NAME programs_unit_tests COMMAND programs_unit_tests)

# Peers that misbehave on purpose, for the scripts in this folder.
foreach(peer faulty_server half_writer rude_client)
  add_executable(${peer} peer/${peer}.cpp)
  target_link_libraries(${peer} PRIVATE programs_common)
endforeach()

# The two ends of the tests against rsocket. The first knows nothing of this library.
add_executable(rsocket_peer ../interop/rsocket_peer.cpp)
target_link_libraries(rsocket_peer PRIVATE RdmaCore::rdmacm)
add_executable(stream_echo ../interop/stream_echo.cpp)
target_link_libraries(stream_echo PRIVATE asio_rdma::asio_rdma)
