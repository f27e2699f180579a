#pragma once

#include <algorithm>
#include <array>
#include <asio_rdma/connection.hpp>
#include <functional>
#include <stdexcept>

#include "common/diagnostics.hpp"
#include "common/pattern.hpp"
#include "rdma_client/meter.hpp"

namespace programs {

inline constexpr std::size_t plain_exchange_size = 16;

/// Does what rdma-core's rdma_client does: sends 16 zeros, and expects 16 back.
inline void start_plain_exchange(asio_rdma::Connection& connection, Meter& meter,
                                 std::function<void()> on_end) {
  static constexpr std::array<std::byte, plain_exchange_size> zeros{};
  const Clock::time_point begun = Clock::now();
  // That server leaves at once, which can fail a send that arrived. Only the answer counts.
  connection.async_send(asio::buffer(zeros), [](error_code, std::size_t) {});
  connection.async_receive_message([&connection, &meter, begun, on_end = std::move(on_end)](
                                       error_code error, const asio_rdma::Message& answer) {
    if (error) throw std::runtime_error("the exchange failed: " + explain(error, connection));
    meter.time_round_trip(begun);
    const std::span<std::byte> bytes = bytes_of(answer.data());
    if (!std::equal(bytes.begin(), bytes.end(), zeros.begin(), zeros.end())) {
      throw std::runtime_error("verification failed: the answer is not 16 zeros");
    }
    meter.count_operation();
    on_end();
  });
}

}  // namespace programs
