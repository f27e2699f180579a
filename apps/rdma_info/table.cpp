#include "rdma_info/table.hpp"

#include <algorithm>
#include <iomanip>
#include <sstream>

#include "common/escape.hpp"
#include "rdma_info/words.hpp"

namespace programs {
namespace {

std::string or_dash(std::string_view text) { return text.empty() ? "-" : escape(text); }

std::string spaced(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) line += (line.empty() ? "" : " ") + word;
  return line;
}

void write_gid_row(std::ostream& table, const std::string& index, const std::string& gid,
                   std::string_view type, const std::string& interface,
                   const std::string& address) {
  table << "    " << std::setw(6) << index << std::setw(41) << gid << std::setw(12) << type
        << std::setw(16) << or_dash(interface) << or_dash(address) << '\n';
}

/// Names and values, in two columns under a heading.
void write_list(std::ostream& table, const std::string& indent, const std::string& heading,
                const boost::json::object& list) {
  std::size_t width = 0;
  for (const auto& entry : list) width = std::max(width, entry.key().size());
  if (!list.empty()) table << indent << heading << ":\n";
  for (const auto& entry : list) {
    table << indent << "  " << std::setw(static_cast<int>(width)) << escape(entry.key()) << "  "
          << entry.value() << '\n';
  }
}

void write_port(std::ostream& table, const asio_rdma::Port& port) {
  table << "  port " << port.number << ": " << to_string(port.state) << ", "
        << to_string(port.transport) << ", MTU " << port.mtu;
  if (port.transport == asio_rdma::Transport::infiniband) table << ", LID " << port.lid;
  table << '\n';
  if (!port.gids.empty()) write_gid_row(table, "index", "GID", "type", "interface", "address");
  for (const asio_rdma::GidEntry& entry : port.gids) {
    // The kernel calls iWARP's entry InfiniBand, which would only puzzle.
    const bool iwarp = port.transport == asio_rdma::Transport::iwarp;
    write_gid_row(table, std::to_string(entry.index), format_gid(entry.gid),
                  iwarp ? to_string(port.transport) : to_string(entry.type), entry.interface,
                  address_of(entry));
  }
}

void write_device(std::ostream& table, const OpenDevice& facts) {
  const asio_rdma::Device& device = facts.device;
  table << escape(device.name()) << ": " << to_string(device.transport())
        << (device.is_emulated() ? " in software" : "") << ", GUID " << format_guid(device.guid())
        << '\n';
  std::vector<std::string> addresses;
  addresses.reserve(facts.addresses.size());
  for (const auto& address : facts.addresses) addresses.push_back(address.to_string());
  table << "  addresses: " << or_dash(spaced(addresses)) << '\n';
  for (const asio_rdma::Port& port : facts.ports) {
    write_port(table, port);
    write_list(table, "    ", "counters", list_counters(facts, port));
  }
  write_list(table, "  ", "limits", list_limits(device.limits()));
  table << '\n';
}

}  // namespace

std::string to_table(const Survey& survey, const Diagnosis& diagnosis) {
  std::ostringstream table;
  table << std::left;
  for (const OpenDevice& facts : survey.devices) write_device(table, facts);
  for (const Finding& finding : diagnosis.findings) {
    table << diagnosis.severity(finding) << ": " << escape(finding.problem)
          << "\n  cure: " << escape(finding.cure) << "\n\n";
  }
  const auto& limit = survey.locked_memory_limit;
  table << "locked-memory limit: " << (limit ? format_size(*limit) : "unlimited") << '\n';
  table << "usable devices: "
        << (diagnosis.usable() ? escape(spaced(diagnosis.usable_devices)) : "none");
  return table.str();
}

}  // namespace programs
