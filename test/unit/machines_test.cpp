#include <random>

#include "connection/teardown_machine.hpp"
#include "setup/setup_machine.hpp"
#include "support/checks.hpp"

namespace asio_rdma::detail {
namespace {

template <class Enum>
Enum random_up_to(Enum last, std::mt19937& random) {
  return static_cast<Enum>(random() % (static_cast<unsigned>(last) + 1));
}

}  // namespace

TEST_CASE("a client resolves, posts its receives, connects and hands over") {
  using enum SetupMachine::Input;
  using Action = SetupMachine::Action;
  SetupMachine machine(SetupMachine::State::idle);
  CHECK(machine.on(resolve) == Action::resolve_address);
  CHECK(machine.on(address_resolved) == Action::resolve_route);
  CHECK(machine.on(route_resolved) == Action::report_route);
  CHECK(machine.on(connect) == Action::post_receives_and_connect);

  CHECK(machine.on(source_port_taken) == Action::resolve_address);
  CHECK(machine.on(address_resolved) == Action::resolve_route);
  CHECK(machine.on(route_resolved) == Action::post_receives_and_connect);
  CHECK(machine.on(established) == Action::hand_over);
  CHECK(machine.on(failure) == Action::none);
}

TEST_CASE("a client gives up after 16 taken source ports") {
  using enum SetupMachine::Input;
  SetupMachine machine(SetupMachine::State::idle);
  machine.on(connect);
  int attempts = 0;
  for (; machine.state() != SetupMachine::State::failed; ++attempts) {
    for (const auto input : {address_resolved, route_resolved, source_port_taken})
      machine.on(input);
  }
  CHECK(attempts == 16);
}

TEST_CASE("a disconnect that overtakes ESTABLISHED still gives the server its connection") {
  SetupMachine machine(SetupMachine::State::requested);
  CHECK(machine.on(SetupMachine::Input::accept) == SetupMachine::Action::post_receives_and_accept);
  CHECK(machine.on(SetupMachine::Input::disconnected) ==
        SetupMachine::Action::hand_over_disconnected);
}

TEST_CASE("in any order of inputs a handshake has one outcome, and no step out of turn") {
  using Action = SetupMachine::Action;
  using Input = SetupMachine::Input;
  for (unsigned seed = 0; seed < 5000; ++seed) {
    std::mt19937 random(seed);
    const bool server = seed % 2 == 0;
    SetupMachine machine(server ? SetupMachine::State::requested : SetupMachine::State::idle);
    Action previous = Action::none;
    for (int step = 0; step <= 40; ++step) {
      Input input = step == 40 ? Input::abort : random_up_to(Input::failure, random);
      const bool ends = input == Input::abort || input == Input::failure;
      if (ends && step < 40 && random() % 8 != 0) continue;
      const Action action = machine.on(input);
      if (action == Action::none) continue;

      const auto follows = [&](auto... allowed) { return ((previous == allowed) || ...); };
      const bool handed_over = follows(Action::hand_over, Action::hand_over_disconnected);
      bool in_turn = false;
      switch (action) {
        case Action::resolve_address:
          in_turn = !server && follows(Action::none, Action::post_receives_and_connect);
          break;
        case Action::resolve_route:
          in_turn = follows(Action::resolve_address);
          break;
        case Action::report_route:
          in_turn = follows(Action::resolve_route);
          break;
        case Action::post_receives_and_connect:
          in_turn = follows(Action::resolve_route, Action::report_route);
          break;
        case Action::post_receives_and_accept:
          in_turn = server && follows(Action::none);
          break;
        case Action::abandon:
          in_turn = !follows(Action::abandon) && (!handed_over || input == Input::abort);
          break;
        default:
          in_turn = follows(Action::post_receives_and_connect, Action::post_receives_and_accept);
      }
      REQUIRE_MESSAGE(in_turn, "seed ", seed, ", step ", step);
      previous = action;
    }
    REQUIRE(previous == Action::abandon);
  }
}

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
