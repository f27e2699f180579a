foreach(example callback_echo_server callback_echo_client coroutine_echo_server
                coroutine_echo_client http_server key_value_server key_value_client nvme_client
                rping udaddy)
  # The prefix keeps ours from hiding rdma-core's rping and udaddy.
  add_executable(example_${example} ${example}.cpp)
  target_link_libraries(example_${example} PRIVATE asio_rdma::asio_rdma)
endforeach()
