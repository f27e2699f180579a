# Flags for this project's own targets. They are directory options, so no user inherits them.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)

if(ASIO_RDMA_STRICT)
  add_compile_options(-Wall -Wextra -Wconversion -Werror)
endif()

if(ASIO_RDMA_SANITIZE)
  add_compile_options(-fsanitize=${ASIO_RDMA_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer)
  add_link_options(-fsanitize=${ASIO_RDMA_SANITIZE})
  if(ASIO_RDMA_SANITIZE MATCHES "thread" AND CMAKE_CXX_COMPILER_ID STREQUAL "GNU")
    # g++ warns of Asio's fences, which ThreadSanitizer does not model.
    add_compile_options(-Wno-tsan)
  endif()
endif()
