#include "verbs/observed_call.hpp"

#include <utility>

namespace asio_rdma::verbs {
namespace {

thread_local CallObserver* this_threads_observer = nullptr;

}  // namespace

Observing::Observing(CallObserver* observer) noexcept
    : outer_(std::exchange(this_threads_observer, observer)) {}

Observing::~Observing() { this_threads_observer = outer_; }

CallObserver* Observing::observer() noexcept { return this_threads_observer; }

}  // namespace asio_rdma::verbs
