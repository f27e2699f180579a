# A library, so that the unit tests can reach the options.
add_library(rdma_server_logic STATIC
  budget.cpp datagram_echo.cpp log.cpp needs.cpp options.cpp server.cpp session.cpp)
target_link_libraries(rdma_server_logic PUBLIC programs_common)

add_executable(rdma_server main.cpp)
target_link_libraries(rdma_server PRIVATE rdma_server_logic)
install_program(rdma_server)
