foreach(example callback_echo_server callback_echo_client coroutine_echo_server
                coroutine_echo_client http_server key_value_server key_value_client nvme_client
                block_store_server block_store_client rping udaddy)
  # The prefix keeps ours from hiding rdma-core's rping and udaddy.
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE asio_rdma::asio_rdma)
endforeach()

# These two use nothing of the library.
foreach(example rdma_cm_echo_server rdma_cm_echo_client)
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE RdmaCore::rdmacm Boost::headers)
  set_target_properties(example_${example} PROPERTIES DISABLE_PRECOMPILE_HEADERS ON)
endforeach()
