include(Suites)
find_package(doctest CONFIG REQUIRED)

add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PUBLIC doctest::doctest Boost::headers)
if(ASIO_RDMA_STANDALONE)
  # As in the library, the header that chooses the namespace comes first.
  target_link_libraries(test_main PUBLIC asio_rdma)
  target_compile_options(test_main PUBLIC "SHELL:-include asio_rdma/detail/asio.hpp")
endif()
target_include_directories(test_main PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_compile_definitions(test_main PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)

add_library(test_bed STATIC support/bed.cpp)
target_link_libraries(test_bed PUBLIC asio_rdma test_main PRIVATE RdmaCore::ibverbs)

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
add_suite(unit unit_tests ON host LABELS unit)

# Only compiled here, for the warnings. test/fuzz/fuzz-test.sh links them with libFuzzer.
add_library(fuzzers OBJECT fuzz/call_fuzzer.cpp fuzz/message_fuzzer.cpp fuzz/rsocket_fuzzer.cpp)
target_include_directories(fuzzers PRIVATE . ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(fuzzers PRIVATE asio_rdma test_main)

add_test_program(device_tests device)
target_link_libraries(device_tests PRIVATE RdmaCore::ibverbs)
add_test_program(stream_tests stream)
add_test_program(message_tests message)
target_link_libraries(message_tests PRIVATE RdmaCore::ibverbs)
add_test_program(socket_tests sockets)
target_link_libraries(socket_tests PRIVATE fault_support)
add_test_program(call_tests calls)
target_link_libraries(call_tests PRIVATE fault_support)
add_test_program(like_tcp_tests like_tcp)
add_test_program(traps traps)
target_link_libraries(traps PRIVATE RdmaCore::rdmacm)
add_test_program(token_tests tokens)
add_test_program(thread_tests threads)
add_test_program(random_tests random)
target_link_libraries(random_tests PRIVATE fault_support)

# Under the seam a device is as strict as hardware. The build with sanitizers runs without it, so these
# suites are seen both ways.
if(NOT ASIO_RDMA_SANITIZE)
  set(strict_device SEAM)
  add_test_program(allocation_tests allocations)
  target_include_directories(allocation_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
  add_suite(allocations allocation_tests ON rxe siw tcp LABELS library SECONDS 60)
  add_suite(traps traps LABELS library)
endif()
add_suite(device device_tests LABELS library SECONDS 60 ${strict_device})
add_suite(stream stream_tests LABELS library SECONDS 30 ${strict_device})
add_suite(message message_tests LABELS library SECONDS 30 ${strict_device})
add_suite(stream stream_tests ON tcp LABELS library)
add_suite(message message_tests ON tcp LABELS library)
add_suite(sockets socket_tests ON rxe siw tcp LABELS library SECONDS 30)
add_suite(calls call_tests ON rxe siw tcp LABELS library SECONDS 30)
add_suite(like_tcp like_tcp_tests ON rxe siw tcp LABELS library threads asio)
add_suite(tokens token_tests ON rxe siw tcp LABELS library asio)
add_suite(threads thread_tests ON rxe siw tcp LABELS library threads asio)
add_suite(random random_tests LABELS library SECONDS 30)
add_suite(random random_tests ON tcp LABELS library threads)

if(ASIO_RDMA_STANDALONE)
  add_suite(user package/standalone-test.sh ${PROJECT_BINARY_DIR} ${asio_folders} ON host LABELS library
    NEEDS asio_rdma SECONDS 60)
elseif(NOT CMAKE_CROSSCOMPILING)
  find_package(OpenSSL 3 REQUIRED)
  add_test_program(beast_tests beast)
  target_link_libraries(beast_tests PRIVATE OpenSSL::SSL)
  add_suite(beast beast_tests ON rxe siw tcp LABELS library)
endif()

# `scripts/test boost` builds only this.
if(Boost_VERSION VERSION_GREATER_EQUAL 1.86)
  add_executable(cancel_after_tests tokens/cancel_after_test.cpp)
  target_link_libraries(cancel_after_tests PRIVATE test_main test_bed)
  add_suite(cancel_after cancel_after_tests ON tcp LABELS boost)
endif()

add_suite(snippets snippets-test.sh ON host LABELS docs)
add_suite(fuzz fuzz/fuzz-test.sh ON host LABELS slow fuzz PACKAGES fuzz SECONDS 30)
add_suite(network bed/network-test.sh ON siw LABELS slow bed SECONDS 30)
add_suite(with_rdma bed/with-rdma-test.sh ON host LABELS slow bed PACKAGES guest SECONDS 60)
add_suite(two_guests bed/two-guests-test.sh ON host LABELS slow bed PACKAGES guest iwarp SECONDS 40)
add_suite(kernels bed/kernels-test.sh ON host LABELS slow bed PACKAGES guest apt-get SECONDS 30)
add_suite(pool bed/pool-test.sh ON host LABELS slow bed PACKAGES guest SECONDS 30)
add_suite(headers package/headers-test.sh ON host LABELS slow package SECONDS 60)
add_suite(alike package/alike-test.sh $<TARGET_FILE:asio_rdma> ON host LABELS slow package NEEDS asio_rdma
  PACKAGES uring)
add_suite(demo ../scripts/demo ON host LABELS slow package PACKAGES guest SECONDS 100 LOCK build/release)
add_suite(install package/install-test.sh ON host LABELS slow package PACKAGES guest package
  SECONDS 300 LOCK build/release)

if(ASIO_RDMA_BUILD_PROGRAMS)
  add_subdirectory(programs)
  add_subdirectory(hardware)
endif()

add_subdirectory(faults)
add_subdirectory(hosts)
add_subdirectory(seam)
add_subdirectory(soak)
