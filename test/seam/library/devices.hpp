#pragma once

#include <infiniband/verbs.h>

namespace seam {

/// An open device as its provider set it up.
struct Provider {
  ibv_context_ops calls;
  decltype(verbs_context::query_port) query_port;
  int max_read_segments;
  ibv_transport_type transport;
};

/// The verbs that are inline functions call through the context. This points them at the seam.
void take_over(ibv_context& context);

Provider provider_of(const ibv_context& context);

/// Turns what the software device says of itself into what its personality and the plan say.
void disguise(ibv_context& context, ibv_device_attr& device);

/// Each comes with a completion queue: the first before it is made, the second once it is gone.
void hold_placeholder(ibv_context& context);
void release_placeholder(const ibv_context& context);

inline bool is_iwarp(const ibv_context& context) {
  return context.device->transport_type == IBV_TRANSPORT_IWARP;
}

}  // namespace seam
