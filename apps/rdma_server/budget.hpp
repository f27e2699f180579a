#pragma once

#include <cstdint>

namespace programs {

struct Caps {
  std::uint64_t clients = 0;
  std::uint64_t client_memory = 0;
  std::uint64_t memory = 0;
};

/// Keeps what clients take within the caps.
class Budget {
 public:
  /// One client's part of the budget, for as long as this lives.
  class Share {
   public:
    /// Throws `HandshakeError`, naming the cap that is in the way.
    Share(Budget& budget, std::uint64_t memory);
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;
    ~Share();

   private:
    Budget& budget_;
    std::uint64_t memory_;
  };

  explicit Budget(const Caps& caps) : caps_(caps) {}

 private:
  Caps caps_;
  std::uint64_t clients_ = 0;
  std::uint64_t memory_ = 0;
};

}  // namespace programs
