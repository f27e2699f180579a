#pragma once

#include <doctest/doctest.h>

#include <asio_rdma/detail/asio.hpp>
#include <asio_rdma/error.hpp>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <cstdlib>
#include <string>
#include <string_view>
#include <vector>

// clang-format off
#include ASIO_RDMA_ASIO(bind_cancellation_slot.hpp)
#include ASIO_RDMA_ASIO(bind_executor.hpp)
#include ASIO_RDMA_ASIO(ip/v6_only.hpp)
#include ASIO_RDMA_ASIO(post.hpp)
#include ASIO_RDMA_ASIO(read.hpp)
#include ASIO_RDMA_ASIO(steady_timer.hpp)
#include ASIO_RDMA_ASIO(strand.hpp)
#include ASIO_RDMA_ASIO(thread_pool.hpp)
#include ASIO_RDMA_ASIO(write.hpp)
// clang-format on

template <>
struct doctest::StringMaker<asio_rdma::error_code> {
  static doctest::String convert(const asio_rdma::error_code& error) {
    return (error.category().name() + (':' + std::to_string(error.value())) + " (" +
            error.message() + ")")
        .c_str();
  }
};

namespace asio_rdma::test {

using namespace std::chrono_literals;

using Bytes = std::vector<std::uint8_t>;

inline const error_code success;

/// Counts the running test as skipped, and not as passed, even if it leaves out only a part. The
/// caller returns. Suites allow only a reason that begins as "iWARP lacks " does.
void note_skip(const std::string& reason);

/// A few rounds show a leak or a full queue as well as many do. FULL_SIZE=1 asks for them all.
inline int repetitions(int all) {
  const char* full_size = std::getenv("FULL_SIZE");  // NOLINT(concurrency-mt-unsafe)
  return full_size != nullptr && std::string_view(full_size) == "1" ? all : all / 20;
}

/// Bytes that differ by `seed` and by offset, with no short period.
inline Bytes pattern(std::size_t size, std::size_t seed = 0) {
  Bytes bytes(size);
  auto state = static_cast<std::uint32_t>(seed) * 2654435761U + 1;
  for (std::uint8_t& byte : bytes) {
    state = state * 1664525U + 1013904223U;
    byte = static_cast<std::uint8_t>(state >> 24);
  }
  return bytes;
}

inline Bytes bytes_of(asio::const_buffer buffer) {
  const auto* first = static_cast<const std::uint8_t*>(buffer.data());
  return {first, first + buffer.size()};
}

inline std::string text_of(asio::const_buffer buffer) {
  return {static_cast<const char*>(buffer.data()), buffer.size()};
}

/// What a throwing call threw: success and no text if it did not.
struct Thrown {
  error_code code;
  std::string what;
};

template <class Call>
Thrown thrown_by(Call call) {
  try {
    static_cast<void>(call());
    return {};
  } catch (const system_error& error) {
    return {error.code(), error.what()};
  }
}

}  // namespace asio_rdma::test

#define CHECK_CONTAINS(text, part)                                         \
  do {                                                                     \
    const std::string whole_text = (text);                                 \
    CHECK_MESSAGE(whole_text.find(part) != std::string::npos, whole_text); \
  } while (false)
