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

boost::json::object list_limits(const asio_rdma::DeviceLimits& limits) {
  return {
      {"max_queue_pairs", limits.max_queue_pairs},
      {"max_queue_depth", limits.max_queue_depth},
      {"max_completions", limits.max_completions},
      {"max_regions", limits.max_regions},
      {"max_segments", limits.max_segments},
      {"max_read_segments", limits.max_read_segments},
      {"max_read_depth", limits.max_read_depth},
      {"max_shared_receive_depth", limits.max_shared_receive_depth},
      {"max_message_size", limits.max_message_size},
      {"atomics", limits.atomics},
      {"immediate_data", limits.immediate_data},
      {"immediate_writes", limits.immediate_writes},
      {"datagrams", limits.datagrams},
  };
}

boost::json::object list_counters(const OpenDevice& facts, const asio_rdma::Port& port) {
  const auto found = facts.counters.find(port.number);
  if (found == facts.counters.end()) return {};
  return boost::json::object(found->second.begin(), found->second.end());
}

}  // namespace programs
