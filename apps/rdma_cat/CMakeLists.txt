find_package(Threads REQUIRED)

# A library, so that the unit tests can reach the options.
add_library(rdma_cat_logic STATIC blocking_file.cpp options.cpp probe.cpp relay.cpp traffic_display.cpp)
target_link_libraries(rdma_cat_logic PUBLIC programs_common Threads::Threads)

add_executable(rdma_cat main.cpp)
target_link_libraries(rdma_cat PRIVATE rdma_cat_logic)
install_program(rdma_cat)
