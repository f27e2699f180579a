#pragma once

#include <cstddef>
#include <string_view>

/// rdma-core takes a lack of descriptors for a lack of devices, and may remember that for good: a
/// provider that could not be loaded, or a device that could not be opened, is not tried again.
namespace asio_rdma::verbs {

/// The command channel and the one for asynchronous events.
constexpr std::size_t descriptors_for_a_device = 2;
/// What loading the providers and listing the devices hold at once.
constexpr std::size_t descriptors_for_listing = 3;

/// Takes none itself, so it costs no other thread its own.
bool has_free_descriptors(std::size_t count) noexcept;

/// Otherwise throws as if `call` had failed with EMFILE.
void require_free_descriptors(std::string_view call, std::size_t count);

/// EMFILE in place of an ENODEV that may stand for it.
int true_reason(int number) noexcept;

}  // namespace asio_rdma::verbs
