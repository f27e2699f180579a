# Installs the library, its headers, its manual, and the files that CMake and pkg-config find it by.
# The programs install themselves.

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/asio_rdma)
get_target_property(library_type asio_rdma TYPE)

install(TARGETS asio_rdma EXPORT asio_rdma-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/asio_rdma TYPE INCLUDE)
# Conan's copy of the sources has no manual.
install(FILES ${PROJECT_SOURCE_DIR}/README.md ${PROJECT_SOURCE_DIR}/CHANGELOG.md TYPE DOC OPTIONAL)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs TYPE DOC OPTIONAL PATTERN Doxyfile EXCLUDE)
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

# Our own paths start from the .pc file, so that the prefix can be moved.
file(RELATIVE_PATH pc_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM Boost_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE pc_boost)
list(TRANSFORM ASIO_RDMA_ASIO_DEFINITIONS PREPEND -D OUTPUT_VARIABLE pc_definitions)
list(APPEND pc_boost ${pc_definitions})
list(JOIN pc_boost " " pc_boost)
if(ASIO_RDMA_ASIO_DEFINITIONS MATCHES "BOOST_ASIO_HAS_IO_URING")
  set(pc_uring -luring)
endif()
if(library_type STREQUAL "STATIC_LIBRARY")
  set(pc_requires "librdmacm libibverbs")
endif()
configure_file(${PROJECT_SOURCE_DIR}/cmake/asio_rdma.pc.in ${PROJECT_BINARY_DIR}/asio_rdma.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/asio_rdma.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
