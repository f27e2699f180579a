# Installs the library, its headers, its manual, and the files that CMake and pkg-config find it by.
# The programs install themselves.

include(CMakePackageConfigHelpers)
set(package_directory ${CMAKE_INSTALL_LIBDIR}/cmake/asio_rdma)
get_target_property(library_type asio_rdma TYPE)
if(ASIO_RDMA_LINK_RDMA_CORE AND library_type STREQUAL "STATIC_LIBRARY")
  set(users_link_rdma_core ON)
endif()

install(TARGETS asio_rdma EXPORT asio_rdma-targets INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
if(ASIO_RDMA_STANDALONE)
  set(left_out PATTERN beast.hpp EXCLUDE)
endif()
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/asio_rdma TYPE INCLUDE ${left_out})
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
  ${PROJECT_SOURCE_DIR}/cmake/FindStandaloneAsio.cmake
  DESTINATION ${package_directory})

# Our own paths start from the .pc file, so that the prefix can be moved.
file(RELATIVE_PATH pc_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(TRANSFORM asio_folders PREPEND -I OUTPUT_VARIABLE pc_asio)
list(TRANSFORM asio_macros PREPEND -D OUTPUT_VARIABLE pc_definitions)
list(APPEND pc_asio ${pc_definitions})
list(JOIN pc_asio " " pc_asio)
if(asio_macros MATCHES "ASIO_HAS_IO_URING")
  set(pc_libraries -luring)
endif()
if(users_link_rdma_core)
  set(pc_requires "librdmacm libibverbs")
elseif(library_type STREQUAL "STATIC_LIBRARY")
  string(APPEND pc_libraries " -l${CMAKE_DL_LIBS}")
endif()
configure_file(${PROJECT_SOURCE_DIR}/cmake/asio_rdma.pc.in ${PROJECT_BINARY_DIR}/asio_rdma.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/asio_rdma.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
