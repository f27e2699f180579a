#pragma once

#include <memory>
#include <vector>

#include "engine/io_object.hpp"

namespace asio_rdma::detail {

/// The one way in which an `IoObject` outlives its public handle: this owns each object that is
/// retained, or that waits for a visit or for another engine's lock.
///
/// It drops an object only in `sweep`, when none is on the stack. So an object may release itself
/// in the midst of its own work, and its parts can point at it freely.
class LiveObjects {
 public:
  void add_use(IoObject& object) noexcept {
    if (object.uses_++ == 0) keep(object);
  }
  void end_use(IoObject& object) noexcept {
    if (--object.uses_ == 0) let_go(object);
  }

  void sweep() noexcept {
    while (!leaving_.empty()) drop_first();
  }

  /// `call` may release any object.
  template <class Call>
  void for_each_retained(Call call) {
    AutoUnlinkList<IoObject> waiting;
    waiting.swap(kept_);
    while (!waiting.empty()) {
      IoObject& object = waiting.front();
      kept_.splice(kept_.end(), waiting, waiting.begin());
      if (object.is_retained_) call(object);
    }
  }

 private:
  [[gnu::noinline]] void keep(IoObject& object) noexcept {
    if (!object.self_) object.self_ = object.weak_from_this().lock();
    object.unlink();
    kept_.push_back(object);
  }

  [[gnu::noinline]] void let_go(IoObject& object) noexcept {
    object.unlink();
    leaving_.push_back(object);
  }

  [[gnu::noinline]] void drop_first() noexcept {
    const std::shared_ptr<IoObject> perhaps_the_last = std::move(leaving_.front().self_);
    leaving_.pop_front();
  }

  AutoUnlinkList<IoObject> kept_;
  AutoUnlinkList<IoObject> leaving_;
};

}  // namespace asio_rdma::detail
