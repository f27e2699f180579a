add_library(fault_support STATIC support/child.cpp support/link.cpp)
target_link_libraries(fault_support PUBLIC test_bed)
target_compile_definitions(fault_support
  PRIVATE NETWORK_SCRIPT="${PROJECT_SOURCE_DIR}/test/bed/network.sh")
set_target_properties(fault_support PROPERTIES UNITY_BUILD ON)

add_test_program(fault_tests ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(fault_tests PRIVATE fault_support)
add_dependencies(fault_tests test_peer)
add_suite(faults fault_tests LABELS library SECONDS 60)

list(TRANSFORM CMAKE_CROSSCOMPILING_EMULATOR REPLACE ".+" "\"\\0\"" OUTPUT_VARIABLE emulator)
list(JOIN emulator "," emulator)
target_compile_definitions(fault_support PRIVATE "EMULATOR=${emulator}")
