#include "message/region_pin.hpp"

#include "engine/engine.hpp"
#include "memory/pinning.hpp"
#include "memory/region.hpp"
#include "message/pinner.hpp"

namespace asio_rdma::detail {
namespace {

/// Up to this size, handing the call to another thread would take about as long as the call.
constexpr std::size_t largest_pin_on_the_loop = std::size_t{512} << 10;

class RegionPin final : public messages::Pin {
 public:
  RegionPin(IoObject& owner, const std::shared_ptr<Domain>& domain, asio::mutable_buffer bytes,
            messages::Use use, std::size_t& pinned_bytes)
      : use_(use), pinned_bytes_(pinned_bytes) {
    const std::size_t whole = verbs::pinned_size(bytes.size(), bytes.data());
    shared_->charge = verbs::PinCharge::optional(
        verbs::PinCharge::Claim::bulk,
        std::min(whole, verbs::pinned_size(messages::Pinner::smallest_pin)), whole);
    if (!shared_->charge) {
      verbs::pin_budget::note_optional_refusal();
      state = State::failed;
      return;
    }
    const std::size_t offset = reinterpret_cast<std::uintptr_t>(bytes.data()) % verbs::page_size();
    bytes = asio::buffer(bytes, shared_->charge.size() - offset);
    size = bytes.size();
    const auto make = [shared = shared_, domain, bytes, use] {
      const std::lock_guard lock(shared->mutex);
      if (shared->is_released) return;
      if (use == messages::Use::target ? may_pin_target() : may_pin_source(bytes)) {
        shared->region.emplace(domain, bytes, access_for(use), std::move(shared->charge));
      }
    };
    if (size <= largest_pin_on_the_loop) {
      finish(failure_of(make));
      return;
    }
    call_.start(owner.engine(), BlockingPool::this_machine, make,
                [this, &owner](const std::optional<Failure>& failure) {
                  finish(failure);
                  owner.request_visit();
                });
  }
  RegionPin(const RegionPin&) = delete;
  RegionPin& operator=(const RegionPin&) = delete;

  // This waits for a registration that is under way: a key must not appear after the handler has
  // run.
  ~RegionPin() {
    const std::lock_guard lock(shared_->mutex);
    shared_->is_released = true;
    if (state == State::ready) pinned_bytes_ -= shared_->region->pinned_bytes();
    shared_->region.reset();
  }

 private:
  /// With the pool's thread.
  struct Shared {
    std::mutex mutex;
    bool is_released = false;
    verbs::PinCharge charge;
    std::optional<Region> region;
  };

  void finish(const std::optional<Failure>& failure) noexcept {
    state = failure || !shared_->region ? State::failed : State::ready;
    // The bytes must be copied, so there is no smaller pin to try.
    if (!failure && !shared_->region) size = 0;
    shared_->charge = {};
    if (state == State::failed) return;
    const Region& region = *shared_->region;
    pinned_bytes_ += region.pinned_bytes();
    key = use_ == messages::Use::target ? region.remote_key() : region.local_key();
  }

  messages::Use use_;
  std::size_t& pinned_bytes_;
  std::shared_ptr<Shared> shared_ = std::make_shared<Shared>();
  BlockingCall call_;
};

}  // namespace

std::shared_ptr<const messages::Pin> make_pin(IoObject& owner,
                                              const std::shared_ptr<Domain>& domain,
                                              asio::mutable_buffer bytes, messages::Use use,
                                              std::size_t& pinned_bytes) noexcept {
  try {
    return std::make_shared<RegionPin>(owner, domain, bytes, use, pinned_bytes);
  } catch (const std::exception&) {
    return nullptr;
  }
}

}  // namespace asio_rdma::detail
