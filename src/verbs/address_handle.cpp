#include "verbs/address_handle.hpp"

#include <cerrno>

#include "verbs/failure.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {

std::shared_ptr<ibv_ah> make_address_handle(std::shared_ptr<const ProtectionDomain> domain,
                                            ibv_ah_attr path) {
  refuse_in_forked_child();
  ibv_ah* handle = core().ibv_create_ah(domain->get(), &path);
  if (handle == nullptr && (errno == ENODATA || errno == ENETUNREACH)) {
    throw Failure(system_code(ENETUNREACH),
                  "a datagram found no route, or this end's address has been removed");
  }
  if (handle == nullptr) fail_allocation("ibv_create_ah", errno, 0);
  return {handle, [kept = std::move(domain)](ibv_ah* doomed) {
            DestroyWith<&RdmaCore::ibv_destroy_ah>()(doomed);
          }};
}

ibv_ah_attr path_back(const DeviceContext& device, std::uint8_t port, ibv_wc completion,
                      ibv_grh routing_header) {
  ibv_ah_attr path{};
  if (core().ibv_init_ah_from_wc(device.get(), port, &completion, &routing_header, &path) != 0) {
    throw Failure(error::peer_unreachable,
                  "the datagram came to an address that this port has no longer");
  }
  return path;
}

}  // namespace asio_rdma::verbs
