file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
add_library(asio_rdma ${sources})
add_library(asio_rdma::asio_rdma ALIAS asio_rdma)

target_compile_features(asio_rdma PUBLIC cxx_std_20)
math(EXPR version_number "${PROJECT_VERSION_MAJOR} * 100000 + ${PROJECT_VERSION_MINOR} * 100 + ${PROJECT_VERSION_PATCH}")
target_compile_definitions(asio_rdma
  PRIVATE ASIO_RDMA_PROJECT_VERSION="${PROJECT_VERSION}" ASIO_RDMA_PROJECT_NUMBER=${version_number})
target_include_directories(asio_rdma
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(asio_rdma PUBLIC ${asio_headers} Threads::Threads PRIVATE $<BUILD_INTERFACE:Boost::headers>)

if(ASIO_RDMA_LINK_RDMA_CORE)
  target_link_libraries(asio_rdma PRIVATE RdmaCore::rdmacm)
  target_compile_definitions(asio_rdma PRIVATE ASIO_RDMA_LINKS_RDMA_CORE)
else()
  target_include_directories(asio_rdma SYSTEM PRIVATE ${RdmaCore_INCLUDE_DIR})
  target_link_libraries(asio_rdma PRIVATE ${CMAKE_DL_LIBS})
endif()

# The library and its user share Asio's objects, so both get the macros that change those.
target_compile_definitions(asio_rdma PUBLIC ${asio_macros})
# That header chooses the namespace, and so must come before every other.
target_compile_options(asio_rdma PRIVATE "SHELL:-include asio_rdma/detail/asio.hpp")
if(asio_macros MATCHES "ASIO_HAS_IO_URING")
  target_link_libraries(asio_rdma PUBLIC uring)
endif()

# Nearly all the time to compile a file goes into Asio's headers, so the files are compiled as one.
# That, and knowing that nobody replaces a function, lets the compiler inline a transfer's path.
target_compile_options(asio_rdma PRIVATE -fno-semantic-interposition)
set_target_properties(asio_rdma PROPERTIES
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
