#include <asio_rdma/beast.hpp>
#include <boost/beast/core/stream_traits.hpp>

#include "support/departure.hpp"

namespace asio_rdma::test {

TEST_CASE("beast::close_socket delivers the accepted bytes, and then eof") {
  TwoContexts<Stream> ends;
  const std::size_t accepted =
      send_while_accepted(*ends.near, ends.far, ends.server, {.sends = sends_to_fill<Stream>()});
  SUBCASE("a Stream") { boost::beast::close_socket(ends.server); }
  SUBCASE("a rebound Stream") {
    Stream::rebind_executor<asio::io_context::executor_type>::other rebound(std::move(ends.server));
    boost::beast::close_socket(rebound);
  }
  ends.near->run_dry();
  check_late_reader(ends.far, ends.client, accepted);
}

}  // namespace asio_rdma::test
