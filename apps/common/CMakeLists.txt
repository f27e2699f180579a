add_library(programs_common STATIC
  addresses.cpp answer.cpp boost_json.cpp command_line.cpp escape.cpp manual_page.cpp
  network_flags.cpp numbers.cpp output.cpp pattern.cpp request.cpp tracing.cpp)
set_source_files_properties(boost_json.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_include_directories(programs_common PUBLIC ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(programs_common PUBLIC asio_rdma::asio_rdma PRIVATE Boost::program_options)
