#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <cstddef>
#include <utility>

namespace asio_rdma::detail {

/// A first-in, first-out list through `Operation::next`. It owns nothing.
template <class Element = Operation>
class OperationQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return first_ == nullptr; }
  [[nodiscard]] std::size_t size() const noexcept { return size_; }
  [[nodiscard]] Element& front() const noexcept { return static_cast<Element&>(*first_); }

  void push(Element& operation) noexcept {
    operation.next = nullptr;
    (empty() ? first_ : last_->next) = &operation;
    last_ = &operation;
    ++size_;
  }

  Element& pop() noexcept {
    --size_;
    return static_cast<Element&>(*std::exchange(first_, first_->next));
  }

  /// Moves all of `other` to the back of this queue.
  void append(OperationQueue& other) noexcept {
    if (!other.empty()) take_front_of(other, *other.last_, other.size_);
  }

  /// The same for its first `count` operations, which end with `last`.
  void take_front_of(OperationQueue& other, Operation& last, std::size_t count) noexcept {
    (empty() ? first_ : last_->next) = other.first_;
    last_ = &last;
    size_ += count;
    other.first_ = std::exchange(last.next, nullptr);
    other.size_ -= count;
  }

  /// Unlinks the first operation that `matches`, if there is one.
  template <class Predicate>
  Element* extract(Predicate matches) noexcept {
    Operation* previous = nullptr;
    for (Operation* current = first_; current != nullptr; current = current->next) {
      if (matches(static_cast<Element&>(*current))) {
        (previous == nullptr ? first_ : previous->next) = current->next;
        if (current == last_) last_ = previous;
        --size_;
        return static_cast<Element*>(current);
      }
      previous = current;
    }
    return nullptr;
  }

 private:
  Operation* first_ = nullptr;
  Operation* last_ = nullptr;
  std::size_t size_ = 0;
};

}  // namespace asio_rdma::detail
