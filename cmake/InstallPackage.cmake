# Installs the library, its headers and the CMake package. The programs install themselves.

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/asio_rdma)

install(TARGETS asio_rdma EXPORT asio_rdma-targets)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/asio_rdma TYPE INCLUDE)
install(EXPORT asio_rdma-targets NAMESPACE asio_rdma:: DESTINATION ${package_directory})

configure_package_config_file(${PROJECT_SOURCE_DIR}/cmake/asio_rdma-config.cmake.in
  ${PROJECT_BINARY_DIR}/asio_rdma-config.cmake INSTALL_DESTINATION ${package_directory})
write_basic_package_version_file(${PROJECT_BINARY_DIR}/asio_rdma-config-version.cmake
  COMPATIBILITY AnyNewerVersion)
install(FILES
  ${PROJECT_BINARY_DIR}/asio_rdma-config.cmake
  ${PROJECT_BINARY_DIR}/asio_rdma-config-version.cmake
  ${PROJECT_SOURCE_DIR}/cmake/FindRdmaCore.cmake
  DESTINATION ${package_directory})
