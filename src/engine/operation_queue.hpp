#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <cstddef>
#include <utility>

namespace asio_rdma::detail {

/// For a `std::unique_ptr`: frees an operation without calling its handler.
struct DiscardOperation {
  void operator()(Operation* operation) const { operation->finish(*operation, nullptr); }
};

/// A first-in, first-out list through the operations' own links. It owns nothing.
template <class Element = Operation>
class OperationQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Element& front() const noexcept { return static_cast<Element&>(*first_); }

  void push(Element& operation) noexcept {
    operation.next = nullptr;
    operation.previous = last_;
    (empty() ? first_ : last_->next) = &operation;
    last_ = &operation;
    ++size_;
  }

  Element& pop() noexcept {
    --size_;
    return static_cast<Element&>(*std::exchange(first_, first_->next));
  }

  /// Empties the queue, and gives its first operation, from which `next` leads to the others.
  Operation* release() noexcept {
    size_ = 0;
    return std::exchange(first_, nullptr);
  }

  /// `operation` must be in this queue. The first one's `previous` is never read, nor kept right.
  void remove(Operation& operation) noexcept {
    if (&operation == first_) return static_cast<void>(pop());
    operation.previous->next = operation.next;
    (operation.next != nullptr ? operation.next->previous : last_) = operation.previous;
    --size_;
  }

  /// Moves all of `other` to the back of this queue.
  void append(OperationQueue& other) noexcept {
    if (!other.empty()) take_front_of(other, *other.last_, other.size_);
  }

  /// The same for its first `count` operations, which end with `last`.
  template <class Other>
  void take_front_of(OperationQueue<Other>& other, Operation& last, std::size_t count) noexcept {
    other.first_->previous = last_;
    (empty() ? first_ : last_->next) = other.first_;
    last_ = &last;
    size_ += count;
    other.first_ = std::exchange(last.next, nullptr);
    other.size_ -= count;
  }

  /// `visit` may remove the operation that it is given.
  template <class Visitor>
  void for_each(Visitor visit) const {
    for (Operation* next = first_; next != nullptr;) {
      visit(static_cast<Element&>(*std::exchange(next, next->next)));
    }
  }

 private:
  template <class>
  friend class OperationQueue;

  Operation* first_ = nullptr;
  Operation* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace asio_rdma::detail
