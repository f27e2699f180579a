#include "rdma_server/budget.hpp"

#include "common/numbers.hpp"
#include "common/wire.hpp"

namespace programs {

Budget::Share::Share(Budget& budget, std::uint64_t memory) : budget_(budget), memory_(memory) {
  const Caps& caps = budget.caps_;
  const std::string need = "this test needs " + format_size(memory) + ", but the server ";
  if (memory > caps.client_memory) {
    throw HandshakeError(need + "allows a client " + format_size(caps.client_memory) +
                         " (--max-client-memory)");
  }
  if (budget.clients_ == caps.clients) {
    throw HandshakeError("the server is at its cap of " + std::to_string(caps.clients) +
                         " clients (--max-clients)");
  }
  if (const std::uint64_t left = caps.memory - budget.memory_; memory > left) {
    throw HandshakeError(need + "has " + format_size(left) + " left of " +
                         format_size(caps.memory) + " (--max-memory)");
  }
  ++budget.clients_;
  budget.memory_ += memory;
}

Budget::Share::~Share() {
  --budget_.clients_;
  budget_.memory_ -= memory_;
}

}  // namespace programs
