// The few commands of NVMe over Fabrics that nvme_client.cpp needs. All is little-endian.
#pragma once

#include <array>
#include <boost/endian/arithmetic.hpp>
#include <cstdint>

namespace nvme {

using Le16 = boost::endian::little_uint16_t;
using Le24 = boost::endian::little_uint24_t;
using Le32 = boost::endian::little_uint32_t;
using Le64 = boost::endian::little_uint64_t;

constexpr std::uint16_t queue_size = 32;
constexpr std::uint16_t any_controller = 0xffff;

/// The private data of a connect. Queue 0 is the admin queue.
struct QueueRequest {
  Le16 format = 0;
  Le16 queue = 0;
  Le16 receive_size = queue_size;
  Le16 send_size_less_one = queue_size - 1;
  Le16 controller = 0;
  std::array<std::uint8_t, 22> reserved{};
};

enum class Opcode : std::uint8_t { flush = 0, write = 1, read = 2, identify = 6, fabrics = 0x7f };

/// What a fabrics command has in place of a namespace.
enum FabricsType : std::uint32_t { set_property = 0, connect = 1, get_property = 4 };

constexpr std::uint32_t configuration_property = 0x14;
constexpr std::uint32_t status_property = 0x1c;
/// Enabled, with commands of 64 bytes and completions of 16.
constexpr std::uint32_t enabled_configuration = 0x460001;
constexpr std::uint32_t ready_status = 1;

/// One SEND. The target moves the data itself, by an RDMA READ or WRITE of the memory named here.
struct Command {
  Opcode opcode = Opcode::flush;
  std::uint8_t uses_scatter_gather = 0x40;
  Le16 id = 0;
  Le32 namespace_or_type = 0;
  std::array<std::uint8_t, 16> reserved{};
  Le64 address = 0;
  Le24 length = 0;
  Le32 key = 0;
  std::uint8_t is_keyed_block = 0x40;
  /// The specification's command dwords 10 to 15.
  std::array<Le32, 6> words{};
};

struct Completion {
  Le32 result = 0;
  std::array<std::uint8_t, 8> reserved{};
  Le16 id = 0;
  /// Its type and code are in bits 1 to 11.
  Le16 status = 0;
};

struct ConnectData {
  std::array<std::uint8_t, 16> host_id{};
  Le16 controller = any_controller;
  std::array<std::uint8_t, 238> reserved{};
  std::array<char, 256> subsystem_name{};
  std::array<char, 256> host_name{};
  std::array<std::uint8_t, 256> more_reserved{};
};

struct ControllerIdentity {
  std::array<std::uint8_t, 77> unused{};
  /// The most pages that a command moves, as a power of two. 0 is no limit.
  std::uint8_t transfer_order = 0;
  std::array<std::uint8_t, 4018> more_unused{};
};

struct NamespaceIdentity {
  struct Format {
    Le16 metadata_size = 0;
    std::uint8_t block_order = 0;
    std::uint8_t performance = 0;
  };

  /// The index has its low four bits at the bottom, and two more from bit 5.
  [[nodiscard]] const Format& format() const {
    return formats.at((format_index & 0x0fU) | (format_index & 0x60U) >> 1);
  }

  Le64 blocks = 0;
  std::array<std::uint8_t, 18> unused{};
  std::uint8_t format_index = 0;
  std::array<std::uint8_t, 101> more_unused{};
  std::array<Format, 64> formats{};
  std::array<std::uint8_t, 3712> rest{};
};

static_assert(sizeof(QueueRequest) == 32 && sizeof(Command) == 64 && sizeof(Completion) == 16);
static_assert(sizeof(ConnectData) == 1024 && sizeof(ControllerIdentity) == 4096 &&
              sizeof(NamespaceIdentity) == 4096);

}  // namespace nvme
