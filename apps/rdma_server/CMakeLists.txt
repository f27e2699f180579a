add_executable(rdma_server
  budget.cpp datagram_echo.cpp log.cpp main.cpp needs.cpp server.cpp session.cpp)
target_link_libraries(rdma_server PRIVATE programs_common)
install_program(rdma_server)
