find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS program_options)

# Installs a program so that it finds a shared asio_rdma wherever the prefix is moved.
function(install_program target)
  if(NOT ASIO_RDMA_INSTALL)
    return()
  endif()
  get_target_property(library_type asio_rdma TYPE)
  if(library_type STREQUAL "SHARED_LIBRARY")
    file(RELATIVE_PATH libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
    set_property(TARGET ${target} APPEND PROPERTY INSTALL_RPATH "$ORIGIN/${libraries}")
  endif()
  install(TARGETS ${target})
endfunction()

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
