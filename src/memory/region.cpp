#include "memory/region.hpp"

namespace asio_rdma::detail {

Region::Region(std::shared_ptr<Domain> domain, asio::mutable_buffer memory, unsigned access,
               verbs::PinCharge charge)
    : domain_(std::move(domain)), memory_(memory), access_(access) {
  pin(std::move(charge));
}

Region::Region(std::shared_ptr<Domain> domain, std::size_t size, unsigned access,
               verbs::PinCharge charge)
    : domain_(std::move(domain)), pages_(size), memory_(pages_.data(), size), access_(access) {
  pin(std::move(charge));
}

// Its access is unknown, so operations may try anything and the adapter decides.
Region::Region(std::shared_ptr<Domain> domain, asio::mutable_buffer memory, ibv_mr& adopted)
    : domain_(std::move(domain)),
      memory_(memory),
      access_(IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE),
      adopted_(std::in_place, memory),
      handle_(&adopted) {}

void Region::pin(verbs::PinCharge charge) {
  if (memory_.size() == 0) return;
  handle_ =
      registration_.emplace(*domain_, data(), memory_.size(), access_, std::move(charge)).get();
}

void Region::publish() {
  if (handle_ == nullptr) return;
  published_ = domain_->add({reinterpret_cast<std::uintptr_t>(data()), memory_.size(), local_key(),
                             access_, remote_key()});
}

void Region::deregister() noexcept {
  if (published_) domain_->remove(*published_);
  published_.reset();
  handle_ = nullptr;
  registration_.reset();
  domain_.reset();
}

}  // namespace asio_rdma::detail
