add_executable(rdma_info diagnosis.cpp json.cpp main.cpp survey.cpp table.cpp words.cpp)
target_link_libraries(rdma_info PRIVATE programs_common)
install_program(rdma_info)
