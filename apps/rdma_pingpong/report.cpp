#include "rdma_pingpong/report.hpp"

#include <boost/asio/ip/address_v6.hpp>
#include <iomanip>
#include <sstream>

#include "rdma_pingpong/record.hpp"

namespace programs {
namespace {

std::string format_address(const asio_rdma::QueuePairAddress& address) {
  return "LID 0x" + to_hexadecimal(address.lid, 4) + ", QPN 0x" + to_hexadecimal(address.qpn, 6) +
         ", PSN 0x" + to_hexadecimal(address.psn, 6) + ", GID " +
         boost::asio::ip::address_v6(address.gid).to_string();
}

}  // namespace

std::string local_address_line(const asio_rdma::QueuePairAddress& address) {
  return "  local address:  " + format_address(address);
}

std::string remote_address_line(const asio_rdma::QueuePairAddress& address) {
  return "  remote address: " + format_address(address);
}

std::string result_lines(const PingpongOptions& options, std::chrono::duration<double> elapsed) {
  const std::uint64_t bytes = 2 * options.size * options.iterations;
  const double seconds = elapsed.count();
  const double microseconds = seconds * 1e6;
  std::ostringstream lines;
  lines << std::fixed << std::setprecision(2);
  lines << bytes << " bytes in " << seconds
        << " seconds = " << static_cast<double>(bytes) * 8 / microseconds << " Mbit/sec\n";
  lines << options.iterations << " iters in " << seconds
        << " seconds = " << microseconds / static_cast<double>(options.iterations) << " usec/iter";
  return lines.str();
}

}  // namespace programs
