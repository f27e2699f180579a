#pragma once

#include <rdma/rdma_cma.h>

#include <optional>
#include <string>

#include "seam/control.hpp"
#include "seam/library/mailbox.hpp"

/// Makes rdma_cm's events read as a personality's driver, or the plan, would have them.
namespace seam {

/// Has `answer` arrive for `id`, on its channel, as if the kernel had sent it.
void raise_event(rdma_cm_id& id, const Answer& answer);

/// Comes with every event that is fetched, before the program sees it.
void rewrite(rdma_cm_event& event);

/// What librdmacm makes of a null `rdma_conn_param`, as far as iWARP cares.
inline rdma_conn_param default_parameters() noexcept {
  rdma_conn_param parameters{};
  parameters.initiator_depth = RDMA_MAX_INIT_DEPTH;
  parameters.responder_resources = RDMA_MAX_RESP_RES;
  return parameters;
}

/// What `rdma_connect` or `rdma_accept` is to pass on to the software device.
class Parameters {
 public:
  Parameters(rdma_cm_id& id, const rdma_conn_param* wanted);

  [[nodiscard]] rdma_conn_param* get() noexcept { return passed_ ? &*passed_ : nullptr; }

 private:
  std::optional<rdma_conn_param> passed_;
  std::string private_data_;
};

/// Comes before `id` is destroyed.
void forget_events_of(const rdma_cm_id& id);

}  // namespace seam
