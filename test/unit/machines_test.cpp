#include <random>

#include "connection/teardown_machine.hpp"
#include "support/checks.hpp"

namespace asio_rdma::detail {
namespace {

template <class Enum>
Enum random_up_to(Enum last, std::mt19937& random) {
  return static_cast<Enum>(random() % (static_cast<unsigned>(last) + 1));
}

}  // namespace

TEST_CASE("a disconnect waits for the queue, and on iWARP for two reads") {
  using enum TeardownMachine::Input;
  using Action = TeardownMachine::Action;
  TeardownMachine machine;
  CHECK(machine.on(drained) == Action::none);
  CHECK(machine.on(disconnect) == Action::none);
  CHECK(machine.on(drained_unconfirmed) == Action::confirm_with_read);
  CHECK(machine.on(drained) == Action::confirm_with_read);
  CHECK(machine.on(drained) == Action::disconnect);
  CHECK(machine.on(peer_left) == Action::none);
  CHECK(machine.on(close) == Action::abort);
}

TEST_CASE("in any order of inputs a connection ends once, and does nothing after close") {
  using Action = TeardownMachine::Action;
  using Input = TeardownMachine::Input;
  for (unsigned seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    TeardownMachine machine;
    int endings = 0;
    int aborts = 0;
    bool disconnecting = false;
    for (int step = 0; step <= 30; ++step) {
      const Input input = step == 30 ? Input::close : random_up_to(Input::close, random);
      if (input >= Input::peer_left && step < 30 && random() % 4 != 0) continue;
      const bool was_up = !machine.has_ended();
      if (was_up && input == Input::disconnect) disconnecting = true;
      if (input == Input::disconnect_cancelled) disconnecting = false;

      const Action action = machine.on(input);
      const bool orderly = action == Action::disconnect || action == Action::confirm_with_read;
      REQUIRE_MESSAGE((aborts == 0 || action == Action::none), "seed ", seed);
      REQUIRE_MESSAGE((!orderly || (disconnecting && endings == 0)), "seed ", seed);
      REQUIRE_MESSAGE((!was_up || input < Input::peer_left || machine.has_ended()), "seed ", seed);
      endings += action == Action::disconnect || action == Action::drain_and_fail ? 1 : 0;
      aborts += action == Action::abort ? 1 : 0;
    }
    REQUIRE(endings <= 1);
    REQUIRE(aborts == 1);
  }
}

}  // namespace asio_rdma::detail
