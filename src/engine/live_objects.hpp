#pragma once

#include <boost/intrusive/list.hpp>
#include <memory>
#include <vector>

#include "engine/io_object.hpp"

namespace asio_rdma::detail {

/// The one way in which an `IoObject` outlives its public handle: this owns each object that is
/// retained or waits for a visit.
///
/// It drops an object only in `sweep`, when none is on the stack. So an object may release itself
/// in the midst of its own work, and its parts can point at it freely.
class LiveObjects {
 public:
  [[gnu::noinline]] void keep(IoObject& object) noexcept {
    if (!object.self_) object.self_ = object.weak_from_this().lock();
    object.unlink();
    kept_.push_back(object);
  }

  [[gnu::noinline]] void let_go(IoObject& object) noexcept {
    if (!object.self_) return;
    object.unlink();
    leaving_.push_back(object);
  }

  void sweep() noexcept {
    while (!leaving_.empty()) drop_first();
  }

  [[nodiscard]] std::vector<std::shared_ptr<IoObject>> retained() const {
    std::vector<std::shared_ptr<IoObject>> objects;
    for (const IoObject& object : kept_) {
      if (object.retained_) objects.push_back(object.self_);
    }
    return objects;
  }

 private:
  using List = boost::intrusive::list<IoObject, boost::intrusive::constant_time_size<false>>;

  [[gnu::noinline]] void drop_first() noexcept {
    const std::shared_ptr<IoObject> perhaps_the_last = std::move(leaving_.front().self_);
    leaving_.pop_front();
  }

  List kept_;
  List leaving_;
};

}  // namespace asio_rdma::detail
