find_package(doctest CONFIG REQUIRED)
find_package(OpenSSL 3 REQUIRED)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest)
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(test_bed STATIC support/bed.cpp)
target_link_libraries(test_bed PUBLIC asio_rdma test_main)

# A doctest program of all the files in a folder. They are compiled in batches, since Asio's headers
# take most of the time, so names must be unique within the folder.
function(add_test_program name folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  add_executable(${name} ${sources})
  target_link_libraries(${name} PRIVATE test_main test_bed)
  set_target_properties(${name} PROPERTIES UNITY_BUILD ON UNITY_BUILD_BATCH_SIZE 10)
endfunction()

add_test_program(unit_tests unit)
target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(unit_tests PRIVATE RdmaCore::rdmacm)
add_test(NAME unit_tests COMMAND unit_tests)

# Only compiled here, for the warnings. test/fuzz/fuzz-test.sh links it with libFuzzer.
add_library(rsocket_fuzzer OBJECT fuzz/rsocket_fuzzer.cpp)
target_include_directories(rsocket_fuzzer PRIVATE . ${PROJECT_SOURCE_DIR}/src)

# These need a device: scripts/test runs them in a guest.
add_test_program(device_tests device)
target_link_libraries(device_tests PRIVATE RdmaCore::ibverbs)
add_test_program(stream_tests stream)
add_test_program(beast_tests beast)
target_link_libraries(beast_tests PRIVATE OpenSSL::SSL)
add_test_program(traps traps)
target_link_libraries(traps PRIVATE RdmaCore::rdmacm)
add_test_program(token_tests tokens)
add_test_program(thread_tests threads)
add_test_program(random_tests random)
if(NOT ASIO_RDMA_SANITIZE)
  add_test_program(allocation_tests allocations)
endif()

if(ASIO_RDMA_BUILD_PROGRAMS)
  add_subdirectory(programs)
endif()

add_subdirectory(faults)
add_subdirectory(hosts)
add_subdirectory(seam)
add_subdirectory(soak)
