#include "socket/optional_buffer.hpp"

namespace asio_rdma::detail {
namespace {

constexpr std::size_t smallest_optional_buffer = std::size_t{32} << 10;

// A sender that never pauses is held up by the buffer, however long its round trips take. One that
// pauses but gets no answers is streaming, unless it merely trickles.
constexpr unsigned laps_of_bulk = 6;
constexpr std::chrono::seconds longest_unbroken_lap{5};
constexpr std::chrono::milliseconds longest_streaming_lap{100};

constexpr unsigned laps_of_busy_socket = 16;
constexpr std::chrono::milliseconds busy_period{500};
constexpr std::chrono::milliseconds pause_after_refusal{250};

// A buffer is kept for whole terms, unless required memory needs it.
constexpr std::chrono::milliseconds time_between_reviews{500};
constexpr unsigned reviews_per_term = 4;
constexpr std::uint64_t least_bytes_per_term = std::uint64_t{32} << 10;

}  // namespace

OptionalBuffer::OptionalBuffer(IoObject& owner, std::shared_ptr<Domain> domain, unsigned access,
                               std::uint64_t strain_per_lap, std::function<Flow()> flow)
    : owner_(owner),
      domain_(std::move(domain)),
      access_(access),
      flow_(std::move(flow)),
      strain_per_lap_(strain_per_lap) {}

void OptionalBuffer::set_bounds(std::size_t small, std::size_t most) noexcept {
  most_ = most > small ? verbs::pinned_size(most) : 0;
  lap_end_ = std::min(lap_end_, strain_per_lap_);
}

[[gnu::noinline]] void OptionalBuffer::end_lap(std::uint64_t strain) noexcept {
  const bool can_grow = domain_ && pinned_bytes() < most_;
  lap_end_ = can_grow ? strain + strain_per_lap_ : UINT64_MAX;
  if (!can_grow) return;

  const Clock::time_point now = Clock::now();
  const Clock::duration took = now - std::exchange(lap_began_, now);
  const Flow before = std::exchange(at_lap_, flow_());
  const bool is_bulk = at_lap_.pauses == before.pauses
                           ? took < longest_unbroken_lap
                           : at_lap_.answers == before.answers && took < longest_streaming_lap;
  bulk_laps_ = is_bulk ? std::min(bulk_laps_ + 1, laps_of_bulk) : 0;
  if (now - busy_since_ > busy_period) {
    busy_since_ = now;
    busy_laps_ = 0;
  }
  ++busy_laps_;

  if (region_ || registration_.is_pending() || now < next_claim_) return;
  if (bulk_laps_ != laps_of_bulk && busy_laps_ < laps_of_busy_socket) return;
  next_claim_ = now + pause_after_refusal;
  failure_of([this] { ask(bulk_laps_ == laps_of_bulk ? Claim::bulk : Claim::small_transfers); });
}

void OptionalBuffer::ask(Claim claim) {
  struct Order {
    verbs::PinCharge charge;
    std::unique_ptr<Region> region;
  };
  const auto order = std::make_shared<Order>();
  const std::size_t least = std::min(verbs::pinned_size(smallest_optional_buffer), most_);
  order->charge = verbs::PinCharge::optional(claim, least, most_);
  if (!order->charge) return verbs::pin_budget::note_optional_refusal();
  registration_.start(
      owner_.engine(), BlockingPool::this_machine,
      [order, domain = domain_, access = access_] {
        const std::size_t size = order->charge.size();
        order->region = std::make_unique<Region>(domain, size, access, std::move(order->charge));
      },
      [this, order](const std::optional<Failure>& failure) {
        if (failure) return;
        region_ = std::move(order->region);
        state_ = State::offered;
        reviews_ = 0;
        bytes_at_review_ = flow_().bytes;
        owner_.engine().deadlines().set(review_, Clock::now() + time_between_reviews);
        owner_.request_visit();
      });
}

// A buffer that could be much larger by now goes back too, since its direction then asks again.
void OptionalBuffer::review() {
  namespace budget = verbs::pin_budget;
  const std::size_t size = pinned_bytes();
  bool goes_back = size > most_ || budget::is_recalled();
  if (++reviews_ % reviews_per_term == 0) {
    const std::uint64_t before = std::exchange(bytes_at_review_, flow_().bytes);
    goes_back = goes_back || bytes_at_review_ - before < least_bytes_per_term ||
                budget::exceeds_share(size) ||
                (bulk_laps_ == laps_of_bulk && 2 * size <= most_ && budget::could_double(size));
  }
  if (!goes_back) {
    return owner_.engine().deadlines().set(review_, Clock::now() + time_between_reviews);
  }
  state_ = State::recalled;
  owner_.request_visit();
}

void OptionalBuffer::release() noexcept {
  state_ = State::none;
  region_.reset();
  bulk_laps_ = busy_laps_ = 0;
  lap_end_ = 0;
  next_claim_ = {};
}

void OptionalBuffer::deregister() noexcept {
  state_ = State::none;
  registration_.abandon();
  review_.clear();
  if (region_) region_->deregister();
  domain_.reset();
}

}  // namespace asio_rdma::detail
