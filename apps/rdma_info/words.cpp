#include "rdma_info/words.hpp"

#include <boost/endian/conversion.hpp>
#include <iomanip>
#include <sstream>

namespace programs {

std::string format_guid(std::uint64_t guid) {
  std::ostringstream text;
  text << std::hex << std::setfill('0');
  for (int shift = 48; shift >= 0; shift -= 16) {
    text << std::setw(4) << (guid >> shift & 0xffff) << (shift == 0 ? "" : ":");
  }
  return text.str();
}

std::string format_gid(const asio_rdma::Gid& gid) {
  using boost::endian::load_big_u64;
  return format_guid(load_big_u64(&gid[0])) + ':' + format_guid(load_big_u64(&gid[8]));
}

std::string address_of(const asio_rdma::GidEntry& entry) {
  namespace ip = boost::asio::ip;
  if (entry.type == asio_rdma::GidType::infiniband) return "";
  const ip::address_v6 address(entry.gid);
  return address.is_v4_mapped() ? ip::make_address_v4(ip::v4_mapped, address).to_string()
                                : address.to_string();
}

std::string interface_of(const asio_rdma::Port& port) {
  return port.gids.empty() ? "" : port.gids.front().interface;
}

std::vector<std::pair<std::string, std::string>> list_limits(
    const asio_rdma::DeviceLimits& limits) {
  return {
      {"max_queue_pairs", std::to_string(limits.max_queue_pairs)},
      {"max_queue_depth", std::to_string(limits.max_queue_depth)},
      {"max_completions", std::to_string(limits.max_completions)},
      {"max_regions", std::to_string(limits.max_regions)},
      {"max_segments", std::to_string(limits.max_segments)},
      {"max_read_segments", std::to_string(limits.max_read_segments)},
      {"max_read_depth", std::to_string(limits.max_read_depth)},
      {"max_shared_receive_depth", std::to_string(limits.max_shared_receive_depth)},
      {"max_message_size", std::to_string(limits.max_message_size)},
      {"atomics", limits.atomics ? "true" : "false"},
      {"immediate_data", limits.immediate_data ? "true" : "false"},
  };
}

}  // namespace programs
