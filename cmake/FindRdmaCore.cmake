# Finds rdma-core, and defines the targets RdmaCore::ibverbs and RdmaCore::rdmacm.

find_path(RdmaCore_INCLUDE_DIR rdma/rdma_cma.h)
find_library(RdmaCore_IBVERBS_LIBRARY ibverbs)
find_library(RdmaCore_RDMACM_LIBRARY rdmacm)
mark_as_advanced(RdmaCore_INCLUDE_DIR RdmaCore_IBVERBS_LIBRARY RdmaCore_RDMACM_LIBRARY)

# No header states the release, but the library's file does: librdmacm.so.1.3.44.0 is from 44.0.
if(RdmaCore_RDMACM_LIBRARY)
  get_filename_component(RdmaCore_RDMACM_FILE "${RdmaCore_RDMACM_LIBRARY}" REALPATH)
  if(RdmaCore_RDMACM_FILE MATCHES "\\.so\\.[0-9]+\\.[0-9]+\\.([0-9]+(\\.[0-9]+)?)$")
    set(RdmaCore_VERSION ${CMAKE_MATCH_1})
  endif()
endif()

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(RdmaCore
  REQUIRED_VARS RdmaCore_RDMACM_LIBRARY RdmaCore_IBVERBS_LIBRARY RdmaCore_INCLUDE_DIR
  VERSION_VAR RdmaCore_VERSION
  REASON_FAILURE_MESSAGE "Install librdmacm-dev (Debian, Ubuntu) or rdma-core-devel (Fedora).")

if(RdmaCore_FOUND AND NOT TARGET RdmaCore::ibverbs)
  add_library(RdmaCore::ibverbs UNKNOWN IMPORTED)
  set_target_properties(RdmaCore::ibverbs PROPERTIES
    IMPORTED_LOCATION "${RdmaCore_IBVERBS_LIBRARY}"
    INTERFACE_INCLUDE_DIRECTORIES "${RdmaCore_INCLUDE_DIR}")
  add_library(RdmaCore::rdmacm UNKNOWN IMPORTED)
  set_target_properties(RdmaCore::rdmacm PROPERTIES
    IMPORTED_LOCATION "${RdmaCore_RDMACM_LIBRARY}"
    INTERFACE_LINK_LIBRARIES RdmaCore::ibverbs)
endif()
