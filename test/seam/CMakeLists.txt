# libseam.so stands between a program and rdma-core. Give it to any test program in LD_PRELOAD.
file(GLOB sources CONFIGURE_DEPENDS library/*.cpp)
add_library(seam MODULE ${sources})
target_include_directories(seam PRIVATE
  ${CMAKE_CURRENT_SOURCE_DIR}/.. ${PROJECT_SOURCE_DIR}/src ${RdmaCore_INCLUDE_DIR})
target_link_libraries(seam PRIVATE ${CMAKE_DL_LIBS})
# The commands that a test starts inherit it, and they have no sanitizer's runtime.
target_compile_options(seam PRIVATE -fno-sanitize=all)
target_link_options(seam PRIVATE -fno-sanitize=all)

add_test_program(seam_tests tests)
target_link_libraries(seam_tests PRIVATE fault_support RdmaCore::rdmacm ${CMAKE_DL_LIBS})
add_dependencies(seam_tests seam)
add_suite(seam seam_tests SEAM LABELS library SECONDS 30)

set(bin ${CMAKE_RUNTIME_OUTPUT_DIRECTORY})
function(add_personality_suites place)
  foreach(adapter IN LISTS ARGN)
    add_suite(like_${adapter} like-test.sh ${bin} ON ${place} SEAM ENVIRONMENT RDMA_LIKE=${adapter}
      LABELS like NEEDS device_tests stream_tests SECONDS 20)
  endforeach()
endfunction()
add_personality_suites(rxe mlx5 bnxt_re irdma-roce mana)
add_personality_suites(siw irdma-iwarp cxgb4 erdma)
if(ASIO_RDMA_BUILD_PROGRAMS)
  add_suite(like_option like-option-test.sh ${bin} ON host LABELS like NEEDS rdma_info
    PACKAGES guest iwarp SECONDS 30)
endif()
