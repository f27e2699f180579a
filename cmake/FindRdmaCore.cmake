# Finds rdma-core, and defines the targets RdmaCore::ibverbs and RdmaCore::rdmacm.

find_path(RdmaCore_INCLUDE_DIR rdma/rdma_cma.h)
find_library(RdmaCore_IBVERBS_LIBRARY ibverbs)
find_library(RdmaCore_RDMACM_LIBRARY rdmacm)
mark_as_advanced(RdmaCore_INCLUDE_DIR RdmaCore_IBVERBS_LIBRARY RdmaCore_RDMACM_LIBRARY)

include(FindPackageHandleStandardArgs)
find_package_handle_standard_args(RdmaCore
  REQUIRED_VARS RdmaCore_RDMACM_LIBRARY RdmaCore_IBVERBS_LIBRARY RdmaCore_INCLUDE_DIR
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
