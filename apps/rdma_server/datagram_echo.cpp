#include "rdma_server/datagram_echo.hpp"

#include "common/diagnostics.hpp"

namespace programs {

DatagramEcho::DatagramEcho(const boost::asio::any_io_executor& executor,
                           const asio_rdma::ConnectRequest& client, const Request& request)
    : socket_(executor, {client.local_endpoint().address(), 0},
              {.send_depth = request.depth, .receive_depth = request.datagram_receives()}),
      size_(request.size),
      tasks_(request.depth) {
  require_datagram_fits(size_, socket_.max_message_size());
}

void DatagramEcho::start(EndHandler on_end) {
  on_end_ = std::move(on_end);
  for (std::size_t task = 0; task < tasks_; ++task) echo_next();
}

void DatagramEcho::echo_next() {
  socket_.async_receive_message([this](error_code error, asio_rdma::Datagram datagram) {
    if (error) return end_task(error);
    const asio::const_buffer bytes = datagram.data();
    // Anyone can send to the socket. What is no part of the test gets no answer.
    if (bytes.size() != size_) return echo_next();
    const asio_rdma::DatagramPeer sender = datagram.sender();
    const asio_rdma::PostOptions options{.immediate = datagram.immediate()};
    socket_.async_send_to(
        bytes, sender, options,
        [this, held = std::move(datagram)](error_code result, std::size_t) mutable {
          held = {};
          if (result) return end_task(result);
          echo_next();
        });
  });
}

void DatagramEcho::end_task(error_code error) {
  const bool was_stopped =
      error == asio::error::operation_aborted || error == asio::error::bad_descriptor;
  if (failure_.empty() && !was_stopped) failure_ = explain(error, socket_);
  stop();
  if (--tasks_ != 0) return;
  // The handler and its argument must outlive this echo.
  const EndHandler on_end = std::move(on_end_);
  on_end(std::string(failure_));
}

}  // namespace programs
