add_library(asio_rdma
  cm/cm_failures.cpp
  cm/listening_ids.cpp
  cm/server_addresses.cpp
  connection/acceptor.cpp
  connection/connection.cpp
  connection/connection_life.cpp
  connection/connection_traffic.cpp
  connection/connector.cpp
  connection/dialer.cpp
  connection/direct_connector.cpp
  connection/direct_path.cpp
  connection/explanations.cpp
  connection/handshake.cpp
  connection/handshake_calls.cpp
  connection/listener.cpp
  connection/liveness.cpp
  connection/pending_setup.cpp
  connection/settings.cpp
  connection/setup_machine.cpp
  connection/socket_watch.cpp
  connection/tcp_table.cpp
  connection/teardown_machine.cpp
  datagram/datagram_socket.cpp
  datagram/datagram_state.cpp
  datagram/lane.cpp
  datagram/look_up.cpp
  datagram/peer_path.cpp
  device/addresses.cpp
  device/counters.cpp
  device/device.cpp
  engine/background.cpp
  engine/cm_events.cpp
  engine/completions.cpp
  engine/deadlines.cpp
  engine/engine.cpp
  engine/io_object.cpp
  engine/node_cache.cpp
  engine/service.cpp
  engine/spinner.cpp
  engine/tracer.cpp
  engine/watch.cpp
  error.cpp
  memory/domain.cpp
  memory/memory_region.cpp
  memory/pages.cpp
  memory/region.cpp
  memory/region_index.cpp
  memory/remote_buffer.cpp
  stream/inbound.cpp
  stream/outbound.cpp
  stream/protocol.cpp
  stream/stream.cpp
  stream/stream_acceptor.cpp
  stream/stream_life.cpp
  stream/stream_memory.cpp
  stream/stream_service.cpp
  stream/stream_traffic.cpp
  stream/stream_turns.cpp
  stream/wire.cpp
  transfer/queue_sizes.cpp
  transfer/receive_pool.cpp
  transfer/receive_queue.cpp
  transfer/request_builder.cpp
  transfer/send_queue.cpp
  transfer/shared_receives.cpp
  transfer/staging.cpp
  verbs/address_handle.cpp
  verbs/cm_id.cpp
  verbs/completion_queue.cpp
  verbs/device_context.cpp
  verbs/event_channel.cpp
  verbs/failure.cpp
  verbs/fork_guard.cpp
  verbs/protection_domain.cpp
  verbs/queue_pair.cpp
  verbs/shared_receive_queue.cpp
  version.cpp)
add_library(asio_rdma::asio_rdma ALIAS asio_rdma)

target_compile_features(asio_rdma PUBLIC cxx_std_20)
target_compile_definitions(asio_rdma PRIVATE ASIO_RDMA_VERSION="${PROJECT_VERSION}")
target_include_directories(asio_rdma
  PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
  PRIVATE ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(asio_rdma PUBLIC Boost::headers Threads::Threads PRIVATE RdmaCore::rdmacm)

# Nearly all the time to compile a file goes into Asio's headers, so the files are compiled as one.
# That, and knowing that nobody replaces a function, lets the compiler inline a transfer's path.
target_compile_options(asio_rdma PRIVATE -fno-semantic-interposition)
set_target_properties(asio_rdma PROPERTIES
  UNITY_BUILD ON
  UNITY_BUILD_BATCH_SIZE 0
  POSITION_INDEPENDENT_CODE ON
  VERSION ${PROJECT_VERSION}
  SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
