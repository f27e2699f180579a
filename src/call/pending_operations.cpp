#include "call/pending_operations.hpp"

#include <asio_rdma/call.hpp>

namespace asio_rdma::detail::calls {

void PendingOperations::set_expiry(CallOperation& operation, Clock::time_point expiry) noexcept {
  if (operation.place_in_heap != 0) erase(operation);
  operation.expiry = expiry;
  insert(operation);
}

void PendingOperations::complete(CallOperation& operation) noexcept {
  --count_;
  if (operation.place_in_heap != 0) erase(operation);
  if (operation.ticket != 0) tickets_.revoke(operation);
  if (operation.error && operation.role == CallOperation::Role::call)
    static_cast<CallOperationWith<Reply>&>(operation).result = {};
  completed_.push(operation);
}

void PendingOperations::insert(CallOperation& operation) noexcept {
  heap_.push_back(&operation);
  operation.place_in_heap = 1;
  if (heap_.size() > 1) sift(operation, heap_.size());
}

void PendingOperations::erase(CallOperation& operation) noexcept {
  CallOperation& last = *heap_.back();
  heap_.pop_back();
  if (&last != &operation) sift(last, operation.place_in_heap);
  operation.place_in_heap = 0;
}

/// Puts `operation` at the vacant `place`, or as far above or below as its expiry demands.
void PendingOperations::sift(CallOperation& operation, std::size_t place) noexcept {
  const auto expiry_at = [this](std::size_t other) { return heap_[other - 1]->expiry; };
  const auto put = [&](CallOperation& each) {
    heap_[place - 1] = &each;
    each.place_in_heap = static_cast<std::uint32_t>(place);
  };
  for (; place > 1 && operation.expiry < expiry_at(place / 2); place /= 2) {
    put(*heap_[place / 2 - 1]);
  }
  for (std::size_t child = 2 * place; child <= heap_.size();
       place = std::exchange(child, 2 * child)) {
    if (child < heap_.size() && expiry_at(child + 1) < expiry_at(child)) ++child;
    if (operation.expiry <= expiry_at(child)) break;
    put(*heap_[child - 1]);
  }
  put(operation);
}

}  // namespace asio_rdma::detail::calls
