#include "rdma_info/json.hpp"

#include "common/escape.hpp"
#include "rdma_info/words.hpp"

namespace programs {
namespace {

/// Null if it is empty.
std::string json_text(std::string_view text) { return text.empty() ? "null" : json_string(text); }

std::string json_boolean(bool value) { return value ? "true" : "false"; }

template <class Items, class Convert>
std::string join_with_commas(const Items& items, Convert convert) {
  std::string joined;
  for (const auto& item : items) joined += (joined.empty() ? "" : ",") + convert(item);
  return joined;
}

template <class Items, class Convert>
std::string json_array(const Items& items, Convert convert) {
  return '[' + join_with_commas(items, convert) + ']';
}

/// The values are JSON already.
std::string json_object(const std::vector<std::pair<std::string, std::string>>& members) {
  const auto convert = [](const auto& member) {
    return json_text(member.first) + ':' + member.second;
  };
  return '{' + join_with_commas(members, convert) + '}';
}

std::string gid_object(const asio_rdma::GidEntry& entry) {
  return json_object({
      {"index", std::to_string(entry.index)},
      {"gid", json_text(format_gid(entry.gid))},
      {"type", json_text(to_string(entry.type))},
      {"interface", json_text(entry.interface)},
      {"address", json_text(address_of(entry))},
  });
}

std::string port_object(const asio_rdma::Port& port) {
  return json_object({
      {"number", std::to_string(port.number)},
      {"state", json_text(to_string(port.state))},
      {"transport", json_text(to_string(port.transport))},
      {"mtu", std::to_string(port.mtu)},
      {"lid", std::to_string(port.lid)},
      {"gids", json_array(port.gids, gid_object)},
  });
}

std::string device_object(const OpenDevice& facts) {
  const auto address_text = [](const auto& address) { return json_text(address.to_string()); };
  return json_object({
      {"name", json_text(facts.device.name())},
      {"guid", json_text(format_guid(facts.device.guid()))},
      {"transport", json_text(to_string(facts.device.transport()))},
      {"emulated", json_boolean(facts.device.is_emulated())},
      {"addresses", json_array(facts.addresses, address_text)},
      {"ports", json_array(facts.ports, port_object)},
      {"limits", json_object(list_limits(facts.device.limits()))},
  });
}

}  // namespace

std::string to_json(const Survey& survey, const Diagnosis& diagnosis) {
  const auto finding_object = [&](const Finding& finding) {
    return json_object({
        {"severity", json_text(diagnosis.severity(finding))},
        {"code", json_text(finding.code)},
        {"problem", json_text(finding.problem)},
        {"cure", json_text(finding.cure)},
    });
  };
  const auto& limit = survey.locked_memory_limit;
  return json_object({
      {"usable", json_boolean(diagnosis.usable())},
      {"usable_devices", json_array(diagnosis.usable_devices, json_text)},
      {"locked_memory_limit", limit ? std::to_string(*limit) : "null"},
      {"devices", json_array(survey.devices, device_object)},
      {"findings", json_array(diagnosis.findings, finding_object)},
  });
}

}  // namespace programs
