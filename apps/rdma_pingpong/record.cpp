#include "rdma_pingpong/record.hpp"

#include <charconv>
#include <iomanip>
#include <sstream>
#include <stdexcept>

#include "common/escape.hpp"

namespace programs {
namespace {

/// Reads a record from left to right. It must have `record_size` bytes.
class RecordReader {
 public:
  explicit RecordReader(std::string_view record) : record_(record), rest_(record) {
    if (record.size() != record_size) refuse();
  }

  template <class Number>
  Number take_number(std::size_t digits) {
    const char* const end = rest_.data() + digits;
    Number number = 0;
    if (std::from_chars(rest_.data(), end, number, 16).ptr != end) refuse();
    rest_.remove_prefix(digits);
    return number;
  }

  void take(char separator) {
    if (!rest_.starts_with(separator)) refuse();
    rest_.remove_prefix(1);
  }

 private:
  [[noreturn]] void refuse() const {
    throw std::invalid_argument("the peer's address record is garbled: '" + escape(record_) +
                                "' is not LID:QPN:PSN:GID in hexadecimal");
  }

  std::string_view record_;
  std::string_view rest_;
};

}  // namespace

std::string to_record(const asio_rdma::QueuePairAddress& address) {
  std::string record = to_hexadecimal(address.lid, 4) + ':' + to_hexadecimal(address.qpn, 6) + ':' +
                       to_hexadecimal(address.psn, 6) + ':';
  for (const std::uint8_t byte : address.gid) record += to_hexadecimal(byte, 2);
  return record + '\0';
}

asio_rdma::QueuePairAddress parse_record(std::string_view record) {
  RecordReader reader(record);
  asio_rdma::QueuePairAddress address;
  address.lid = reader.take_number<std::uint16_t>(4);
  reader.take(':');
  address.qpn = reader.take_number<std::uint32_t>(6);
  reader.take(':');
  address.psn = reader.take_number<std::uint32_t>(6);
  reader.take(':');
  for (std::uint8_t& byte : address.gid) byte = reader.take_number<std::uint8_t>(2);
  reader.take('\0');
  return address;
}

std::string to_hexadecimal(std::uint32_t value, int digits) {
  std::ostringstream text;
  text << std::hex << std::setfill('0') << std::setw(digits) << value;
  return text.str();
}

}  // namespace programs
