# libseam.so stands between a program and rdma-core. Give it to any test program in LD_PRELOAD.
add_library(seam MODULE
  library/cm_calls.cpp library/devices.cpp library/plan.cpp library/queues.cpp
  library/requests.cpp library/verbs_calls.cpp)
target_include_directories(seam PRIVATE ${CMAKE_CURRENT_SOURCE_DIR}/.. ${RdmaCore_INCLUDE_DIR})
target_link_libraries(seam PRIVATE ${CMAKE_DL_LIBS})
# The commands that a test starts inherit it, and they have no sanitizer's runtime.
target_compile_options(seam PRIVATE -fno-sanitize=all)
target_link_options(seam PRIVATE -fno-sanitize=all)

add_test_program(seam_tests tests)
target_link_libraries(seam_tests PRIVATE fault_support RdmaCore::rdmacm ${CMAKE_DL_LIBS})
add_dependencies(seam_tests seam)
add_suite(seam seam_tests SEAM LABELS library SECONDS 30)
