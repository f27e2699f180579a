# Finds standalone Asio, which installs no CMake package, and defines the target StandaloneAsio::headers.
# StandaloneAsio_INCLUDE_DIR names the folder that holds asio.hpp.

find_path(StandaloneAsio_INCLUDE_DIR asio.hpp)
mark_as_advanced(StandaloneAsio_INCLUDE_DIR)

if(EXISTS "${StandaloneAsio_INCLUDE_DIR}/asio/version.hpp")
  file(STRINGS "${StandaloneAsio_INCLUDE_DIR}/asio/version.hpp" StandaloneAsio_VERSION REGEX "^#define ASIO_VERSION ")
  string(REGEX MATCH "[0-9]+" StandaloneAsio_NUMBER "${StandaloneAsio_VERSION}")
  math(EXPR StandaloneAsio_MAJOR "${StandaloneAsio_NUMBER} / 100000")
  math(EXPR StandaloneAsio_MINOR "${StandaloneAsio_NUMBER} / 100 % 1000")
  math(EXPR StandaloneAsio_PATCH "${StandaloneAsio_NUMBER} % 100")
  set(StandaloneAsio_VERSION ${StandaloneAsio_MAJOR}.${StandaloneAsio_MINOR}.${StandaloneAsio_PATCH})
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(StandaloneAsio
  REQUIRED_VARS StandaloneAsio_INCLUDE_DIR StandaloneAsio_VERSION
  VERSION_VAR StandaloneAsio_VERSION
  REASON_FAILURE_MESSAGE "Set StandaloneAsio_INCLUDE_DIR to the folder that holds asio.hpp.")

if(StandaloneAsio_FOUND AND NOT TARGET StandaloneAsio::headers)
  add_library(StandaloneAsio::headers INTERFACE IMPORTED)
  set_target_properties(StandaloneAsio::headers PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${StandaloneAsio_INCLUDE_DIR}")
endif()
