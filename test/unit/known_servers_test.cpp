#include "socket/known_servers.hpp"

#include "support/checks.hpp"

namespace asio_rdma::test {
namespace {

struct Remembering {
  bool tries(const Endpoint& server, std::chrono::seconds time) {
    return known.claim_attempt(server, at(time), 5min);
  }
  static detail::Clock::time_point at(std::chrono::seconds time) {
    return detail::Clock::time_point(1h + time);
  }

  detail::KnownServers known;
  const Endpoint web{asio::ip::make_address("192.0.2.7"), 80};
  const Endpoint mail{web.address(), 25};
};

}  // namespace

TEST_CASE_FIXTURE(Remembering, "a host that never answered is tried once in five minutes") {
  CHECK(tries(web, 0s));
  CHECK(tries(mail, 1s));
  known.note_silence(web, at(0s), at(2s));
  CHECK(known.has_fallen_silent(mail, at(1s)));
  CHECK_FALSE(tries(mail, 301s));
  CHECK(tries(web, 302s));
  CHECK_FALSE(known.has_fallen_silent(web, at(302s)));
  CHECK_FALSE(tries(web, 303s));
  CHECK(tries({asio::ip::make_address("192.0.2.8"), 80}, 303s));
  known.note_answer(web);
  CHECK(tries(mail, 304s));
}

TEST_CASE_FIXTURE(Remembering, "one pause of a host that has answered is forgiven") {
  known.note_answer(mail);
  known.note_silence(web, at(0s), at(2s));
  known.note_silence(web, at(1s), at(3s));
  CHECK(tries(web, 4s));
  known.note_silence(web, at(4s), at(6s));
  CHECK_FALSE(tries(web, 7s));
  CHECK(tries(mail, 7s));
}

}  // namespace asio_rdma::test
