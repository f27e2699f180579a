add_test_program(programs_unit_tests unit)
target_link_libraries(programs_unit_tests PRIVATE
  rdma_cat_logic rdma_client_logic rdma_pingpong_logic rdma_server_logic)
add_suite(programs_unit programs_unit_tests ON host LABELS unit)

# Peers that misbehave on purpose, for the scripts in this folder.
foreach(peer faulty_server half_writer rude_client)
  add_executable(${peer} peer/${peer}.cpp)
  target_link_libraries(${peer} PRIVATE programs_common)
endforeach()

# The two ends of the tests against rsocket. The first knows nothing of this library.
add_executable(rsocket_peer ../interop/rsocket_peer.cpp)
target_link_libraries(rsocket_peer PRIVATE RdmaCore::rdmacm)
set_target_properties(rsocket_peer PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
add_executable(stream_echo ../interop/stream_echo.cpp)
target_link_libraries(stream_echo PRIVATE asio_rdma::asio_rdma)
add_executable(stock_peer ../interop/stock_peer.cpp)
target_link_libraries(stock_peer PRIVATE asio_rdma::asio_rdma)

set(bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
add_suite(blocks blocks-test.sh ${bin} LABELS programs examples NEEDS programs_and_examples)
add_suite(cat cat-test.sh ${bin} LABELS programs SECONDS 30)
add_suite(datagrams datagrams-test.sh ${bin} LABELS programs)
add_suite(errors errors-test.sh ${bin} LABELS programs)
add_suite(examples examples-test.sh ${bin} LABELS programs examples NEEDS programs_and_examples)
add_suite(fallback fallback-test.sh ${bin} LABELS programs NEEDS programs_and_examples)
add_suite(info info-test.sh ${bin} LABELS programs)
add_suite(nvme nvme-test.sh ${bin} LABELS programs examples NEEDS programs_and_examples)
add_suite(server server-test.sh ${bin} LABELS programs server NEEDS rdma_server rdma_client rude_client)
add_suite(transfers transfers-test.sh ${bin} LABELS programs SECONDS 30)
add_suite(interop ../interop/rdma-core-test.sh ${bin} LABELS programs)
add_suite(stock ../interop/stock-test.sh ${bin} LABELS programs NEEDS stock_peer PACKAGES fio iperf3 curl)
add_suite(pingpong ../interop/pingpong-test.sh ${bin} LABELS programs)
add_suite(rsocket ../interop/rsocket-test.sh ${bin} LABELS programs)
add_suite(porting ../porting/porting-test.sh ${bin} $<TARGET_FILE:asio_rdma> ON host LABELS slow porting
  ENVIRONMENT CXX=${CMAKE_CXX_COMPILER} CXXFLAGS=-I${Boost_INCLUDE_DIRS} NEEDS rdma_cat rdma_client
  PACKAGES guest porting SECONDS 180)

# The scripts find the programs by their names.
add_custom_target(programs_and_examples)
get_directory_property(folders DIRECTORY ${PROJECT_SOURCE_DIR}/apps SUBDIRECTORIES)
foreach(folder IN LISTS folders)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  add_dependencies(programs_and_examples ${targets})
endforeach()
