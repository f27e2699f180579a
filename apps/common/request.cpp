#include "common/request.hpp"

#include <algorithm>
#include <array>

#include "common/escape.hpp"
#include "common/numbers.hpp"
#include "common/wire.hpp"

namespace programs {
namespace {

struct OperationFacts {
  std::string_view name;
  std::uint64_t max_size;
};

/// In the order of `Operation`.
constexpr std::array<OperationFacts, 6> operations{{
    {"send", 4 * mebibyte},
    {"write", 256 * mebibyte},
    {"read", 256 * mebibyte},
    {"fetch-add", 8},
    {"compare-swap", 8},
    {"connect", 0},
}};

constexpr unsigned verify_flag = 1;
constexpr unsigned more_follow_flag = 2;
constexpr unsigned datagrams_flag = 4;

const OperationFacts& facts_of(Operation operation) {
  return operations.at(static_cast<std::size_t>(operation) - 1);
}

void check_ranges(const Request& request) {
  const std::uint64_t most = max_size(request.operation);
  if (request.depth == 0) throw HandshakeError("the depth is 0");
  if (request.datagrams && request.operation != Operation::send) {
    throw HandshakeError("datagrams cannot " + to_string(request.operation));
  }
  if (is_atomic(request.operation) && request.size != most) {
    throw HandshakeError("the size of an atomic is " + format_size(most));
  }
  if (request.size > most) {
    throw HandshakeError("a size of " + format_size(request.size) + " is above the " +
                         format_size(most) + " that " + to_string(request.operation) + " allows");
  }
}

}  // namespace

std::string to_string(Operation operation) { return std::string(facts_of(operation).name); }

std::uint64_t max_size(Operation operation) { return facts_of(operation).max_size; }

Operation parse_operation(std::string_view name) {
  std::string wanted = to_lower_case(name);
  std::replace(wanted.begin(), wanted.end(), '_', '-');
  std::string known;
  for (std::size_t index = 0; index < operations.size(); ++index) {
    if (operations[index].name == wanted) return static_cast<Operation>(index + 1);
    known.append(index == 0 ? "" : ", ").append(operations[index].name);
  }
  throw std::invalid_argument("'" + escape(name) + "' is not one of " + known);
}

void require_datagram_fits(std::uint64_t size, std::uint64_t mtu) {
  if (size <= mtu) return;
  throw HandshakeError("a datagram of " + format_size(size) + " is above the MTU of " +
                       format_size(mtu) + "; lower -S, or use -T rc");
}

std::string encode(const Request& request) {
  WireWriter writer;
  writer.put(static_cast<std::uint8_t>(request.operation));
  writer.put(static_cast<std::uint16_t>((request.verify ? verify_flag : 0) |
                                        (request.more_follow ? more_follow_flag : 0) |
                                        (request.datagrams ? datagrams_flag : 0)));
  writer.put(request.depth);
  writer.put(request.size);
  writer.put(request.seed);
  return writer.data();
}

Request decode_request(std::string_view data) {
  WireReader reader(data);
  reader.require_our_version();

  const auto operation = reader.take<std::uint8_t>();
  if (operation == 0 || operation > operations.size()) {
    throw HandshakeError("operation " + std::to_string(operation) + " is unknown");
  }
  const unsigned flags = reader.take<std::uint16_t>();
  if ((flags & ~(verify_flag | more_follow_flag | datagrams_flag)) != 0) {
    throw HandshakeError("the request has unknown flags");
  }

  const Request request{
      .operation = static_cast<Operation>(operation),
      .verify = (flags & verify_flag) != 0,
      .more_follow = (flags & more_follow_flag) != 0,
      .depth = reader.take<std::uint32_t>(),
      .size = reader.take<std::uint64_t>(),
      .seed = reader.take<std::uint64_t>(),
      .datagrams = (flags & datagrams_flag) != 0,
  };
  check_ranges(request);
  return request;
}

}  // namespace programs
