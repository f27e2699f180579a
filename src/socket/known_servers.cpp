#include "socket/known_servers.hpp"

#include <pthread.h>

#include <algorithm>

namespace asio_rdma::detail {

// Never destroyed, since a context may outlive main(). A fork must not find it locked.
KnownServers& KnownServers::instance() {
  static KnownServers* const servers = [] {
    auto* const made = new KnownServers;
    constexpr auto unlock = [] { instance().mutex_.unlock(); };
    pthread_atfork([] { instance().mutex_.lock(); }, unlock, unlock);
    return made;
  }();
  return *servers;
}

bool KnownServers::claim_attempt(const Endpoint& server, Clock::time_point now,
                                 Clock::duration retry_after) {
  const std::lock_guard lock(mutex_);
  const Endpoint key = key_of_silence(server);
  if (!find(key).silent_at) return true;
  Entry& entry = touch(key);
  if (now - entry.last_attempt < retry_after) return false;
  entry.last_attempt = now;
  return true;
}

bool KnownServers::has_fallen_silent(const Endpoint& server, Clock::time_point since) const {
  const std::lock_guard lock(mutex_);
  return find(key_of_silence(server)).silent_at > since;
}

std::uint64_t KnownServers::answers_of(const Endpoint& server) const {
  const std::lock_guard lock(mutex_);
  return find(server).answers;
}

void KnownServers::note_answer(const Endpoint& server) {
  const std::lock_guard lock(mutex_);
  for (const Endpoint& key : {Endpoint(server.address(), 0), server}) {
    Entry& entry = touch(key);
    ++entry.answers;
    entry.first_silence = entry.silent_at = std::nullopt;
  }
}

void KnownServers::note_silence(const Endpoint& server, Clock::time_point began,
                                Clock::time_point now) {
  const std::lock_guard lock(mutex_);
  const Endpoint key = key_of_silence(server);
  Entry& entry = touch(key);
  if (!entry.first_silence) entry.first_silence = now;
  // Attempts that overlap have met the same pause.
  if (key == server && began < *entry.first_silence) return;
  entry.silent_at = entry.last_attempt = now;
}

KnownServers::Entry KnownServers::find(const Endpoint& key) const {
  const auto found = entries_.find(key);
  return found != entries_.end() ? found->second : Entry();
}

Endpoint KnownServers::key_of_silence(const Endpoint& server) const {
  const Endpoint host(server.address(), 0);
  return find(host).answers != 0 ? server : host;
}

KnownServers::Entry& KnownServers::touch(const Endpoint& key) {
  if (entries_.size() == capacity && !entries_.contains(key)) {
    entries_.erase(std::ranges::min_element(
        entries_, {}, [](const auto& each) { return each.second.last_touched; }));
  }
  Entry& entry = entries_[key];
  entry.last_touched = ++touches_;
  return entry;
}

}  // namespace asio_rdma::detail
