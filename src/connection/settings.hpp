#pragma once

#include <asio_rdma/connection_options.hpp>
#include <cstdint>
#include <string>

#include "engine/tracer.hpp"
#include "verbs/cm_id.hpp"

/// From a program's wishes to the numbers that verbs and rdma_cm take.
namespace asio_rdma::detail {

/// Throws `invalid_argument` with `rule` unless it holds.
void require(bool holds, const std::string& rule);

/// Both throw a `Failure` that names what is wrong.
void validate(const PrivateData& data, std::size_t limit);
void validate(const ConnectionOptions& options, std::size_t private_data_limit);

/// Each does nothing where `tuning` leaves the option to the kernel.
void set_type_of_service(verbs::CmId& id, const Tuning& tuning, Tracer& tracer);
void set_ack_timeout(verbs::CmId& id, const Tuning& tuning, Tracer& tracer);

/// The shortest of InfiniBand's RNR delays that is at least `delay`.
std::uint8_t rnr_timer_code(Clock::duration delay) noexcept;

/// The least n, from 1 to 31, for which 4.096 us times 2^n is at least `timeout`.
std::uint8_t ack_timeout_exponent(Clock::duration timeout) noexcept;

}  // namespace asio_rdma::detail
