#pragma once

#include <asio_rdma/detail/operation.hpp>
#include <memory>

#include "engine/operation_queue.hpp"

namespace asio_rdma::detail {

/// Which operations to cancel: the one with a key, or without a key all.
struct Cancellation {
  const void* key = nullptr;
  /// False if the operation may be cancelled only while it has had no effect.
  bool effects_allowed = true;

  [[nodiscard]] bool selects(const Operation& operation) const noexcept {
    return key == nullptr || key == operation.cancellation_key;
  }

  /// Unlinks the selected operations, and gives each to `take`.
  template <class Element, class Take>
  void take_from(OperationQueue<Element>& operations, Take take) const {
    if (key == nullptr) {
      while (!operations.empty()) take(operations.pop());
    } else if (Element* found = operations.extract([&](Element& each) { return selects(each); })) {
      take(*found);
    }
  }
};

/// Lives in the caller's cancellation slot. Its own address is the key, since a signal can come
/// after the operation has been freed.
template <class Object>
class Canceller {
 public:
  explicit Canceller(std::weak_ptr<Object> object) noexcept : object_(std::move(object)) {}

  void operator()(asio::cancellation_type type) const {
    using Type = asio::cancellation_type;
    const std::shared_ptr<Object> object = object_.lock();
    if (!object || type == Type::none) return;
    object->lock_and_cancel({this, (type & (Type::terminal | Type::partial)) != Type::none});
  }

 private:
  std::weak_ptr<Object> object_;
};

/// No lock may be held, since this destroys whichever handler the slot had.
template <class Object>
[[gnu::noinline]] void allow_cancellation(Operation& operation, Object& object) {
  operation.cancellation_key = &operation.slot.emplace<Canceller<Object>>(object.weak_from_this());
}

}  // namespace asio_rdma::detail
