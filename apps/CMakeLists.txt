find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS program_options)
include(InstallProgram)

# Asio's headers take most of the time to compile a file, so a target's files are compiled together.
set(CMAKE_UNITY_BUILD ON)
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)

add_subdirectory(common)
add_subdirectory(rdma_server)
add_subdirectory(rdma_client)
add_subdirectory(rdma_pingpong)
add_subdirectory(rdma_info)
add_subdirectory(rdma_cat)
add_subdirectory(examples)
