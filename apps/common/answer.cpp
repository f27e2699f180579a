#include "common/answer.hpp"

#include <asio_rdma/private_data.hpp>

#include "common/wire.hpp"

namespace programs {

using asio_rdma::RemoteBuffer;

std::string encode(const Grant& grant) {
  const auto memory = grant.memory.to_bytes();
  WireWriter writer;
  writer.put(grant.depth);
  writer.put_bytes({reinterpret_cast<const char*>(memory.data()), memory.size()});
  writer.put(grant.datagram_port);
  writer.put(grant.max_datagram_size);
  return writer.data();
}

Grant decode_grant(std::string_view data) {
  WireReader reader(data);
  reader.require_our_version();
  const auto depth = reader.take<std::uint32_t>();
  if (depth == 0) throw HandshakeError("the server granted a depth of 0");
  const std::string_view memory = reader.take_bytes(RemoteBuffer::wire_size);
  return {.depth = depth,
          .memory = RemoteBuffer::from_bytes({memory.data(), memory.size()}),
          .datagram_port = reader.take<std::uint16_t>(),
          .max_datagram_size = reader.take<std::uint16_t>()};
}

std::string encode_refusal(std::string_view reason) {
  WireWriter writer;
  const std::size_t room =
      asio_rdma::PrivateData::max_reject_size - writer.data().size() - sizeof(std::uint8_t);
  reason = reason.substr(0, room);
  writer.put(static_cast<std::uint8_t>(reason.size()));
  writer.put_bytes(reason);
  return writer.data();
}

std::optional<std::string> decode_refusal(std::string_view data) {
  try {
    WireReader reader(data);
    return std::string(reader.take_bytes(reader.take<std::uint8_t>()));
  } catch (const HandshakeError&) {
    return std::nullopt;
  }
}

}  // namespace programs
