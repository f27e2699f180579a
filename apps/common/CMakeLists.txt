add_library(programs_common STATIC
  addresses.cpp answer.cpp command_line.cpp escape.cpp manual_page.cpp numbers.cpp pattern.cpp
  request.cpp tracing.cpp)
target_include_directories(programs_common PUBLIC ${PROJECT_SOURCE_DIR}/apps)
target_link_libraries(programs_common PUBLIC asio_rdma::asio_rdma PRIVATE Boost::program_options)
