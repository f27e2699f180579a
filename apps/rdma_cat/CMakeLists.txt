find_package(Threads REQUIRED)

add_executable(rdma_cat blocking_file.cpp main.cpp relay.cpp traffic_display.cpp)
target_link_libraries(rdma_cat PRIVATE programs_common Threads::Threads)
install_program(rdma_cat)
