# Parsing Asio is half the work of compiling a small program, so the tests and the programs share one
# precompiled header. It holds none of our headers, and so outlives every edit.
# A target that configures Asio differently must set the property DISABLE_PRECOMPILE_HEADERS.

file(CONFIGURE OUTPUT precompiled_asio.cpp CONTENT "")
add_library(precompiled_asio OBJECT ${PROJECT_BINARY_DIR}/precompiled_asio.cpp)
target_link_libraries(precompiled_asio PRIVATE ${asio_headers} Threads::Threads)
target_compile_definitions(precompiled_asio PRIVATE ${asio_macros})
target_precompile_headers(precompiled_asio PRIVATE
  <${asio_header}> <chrono> <filesystem> <fstream> <iostream> <map> <random> <span> <sstream> <thread>)

function(use_precompiled_asio folder)
  get_directory_property(targets DIRECTORY ${folder} BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS targets)
    get_target_property(type ${target} TYPE)
    get_target_property(disabled ${target} DISABLE_PRECOMPILE_HEADERS)
    if(type MATCHES "^(EXECUTABLE|STATIC_LIBRARY)$" AND NOT disabled)
      target_precompile_headers(${target} REUSE_FROM precompiled_asio)
      # Asio may be outside the compiler's own folders, and not every target links it.
      target_include_directories(${target} SYSTEM PRIVATE ${asio_folders} ${Boost_INCLUDE_DIRS})
    endif()
  endforeach()
  get_directory_property(folders DIRECTORY ${folder} SUBDIRECTORIES)
  foreach(child IN LISTS folders)
    if(NOT child STREQUAL "${PROJECT_SOURCE_DIR}/src")
      use_precompiled_asio(${child})
    endif()
  endforeach()
endfunction()

use_precompiled_asio(${PROJECT_SOURCE_DIR})
