#include "rdma_info/json.hpp"

#include <boost/json/serialize.hpp>
#include <boost/json/value.hpp>

#include "common/escape.hpp"
#include "rdma_info/words.hpp"

namespace programs {
namespace {

namespace json = boost::json;

json::value text_or_null(std::string_view text) {
  return text.empty() ? json::value() : json::value(escape(text));
}

template <class Items, class Convert>
json::array array_of(const Items& items, Convert convert) {
  json::array array;
  for (const auto& item : items) array.push_back(convert(item));
  return array;
}

json::object gid_object(const asio_rdma::GidEntry& entry) {
  return {{"index", entry.index},
          {"gid", format_gid(entry.gid)},
          {"type", to_string(entry.type)},
          {"interface", text_or_null(entry.interface)},
          {"address", text_or_null(address_of(entry))}};
}

json::object device_object(const OpenDevice& facts) {
  const auto address_text = [](const auto& address) { return text_or_null(address.to_string()); };
  const auto port_object = [&facts](const asio_rdma::Port& port) -> json::object {
    return {{"number", port.number},
            {"state", to_string(port.state)},
            {"transport", to_string(port.transport)},
            {"mtu", port.mtu},
            {"lid", port.lid},
            {"gids", array_of(port.gids, gid_object)},
            {"counters", list_counters(facts, port)}};
  };
  return {{"name", escape(facts.device.name())},
          {"guid", format_guid(facts.device.guid())},
          {"transport", to_string(facts.device.transport())},
          {"emulated", facts.device.is_emulated()},
          {"addresses", array_of(facts.addresses, address_text)},
          {"ports", array_of(facts.ports, port_object)},
          {"limits", list_limits(facts.device.limits())}};
}

}  // namespace

std::string to_json(const Survey& survey, const Diagnosis& diagnosis) {
  const auto finding_object = [&](const Finding& finding) -> json::object {
    return {{"severity", diagnosis.severity(finding)},
            {"code", finding.code},
            {"problem", escape(finding.problem)},
            {"cure", escape(finding.cure)}};
  };
  const auto& limit = survey.locked_memory_limit;
  return json::serialize(json::object{
      {"usable", diagnosis.usable()},
      {"usable_devices", array_of(diagnosis.usable_devices, text_or_null)},
      {"locked_memory_limit", limit ? json::value(*limit) : json::value()},
      {"devices", array_of(survey.devices, device_object)},
      {"findings", array_of(diagnosis.findings, finding_object)},
  });
}

}  // namespace programs
