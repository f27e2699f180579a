#pragma once

#include <deque>
#include <list>
#include <map>
#include <string>
#include <vector>

#include "message/protocol.hpp"

namespace asio_rdma::test {

namespace messages = detail::messages;

/// An operation of a `MessageEnd`, with its own memory.
struct MessageOperation : detail::MessageReceive {
  [[nodiscard]] std::uint64_t count() const { return Transfer::result; }

  std::vector<std::uint8_t> bytes;
  std::vector<asio::mutable_buffer> parts;
  bool is_done = false;
};

/// A `messages::Protocol` on an adapter of ordinary memory, which moves only when it is told to.
/// What a real adapter would refuse, or what would be unsafe on one, is noted in `fault`.
class MessageEnd final : private messages::Link {
 public:
  using Use = messages::Use;

  /// A work request: a WRITE if it has a target.
  struct Work {
    std::vector<std::byte> copied;
    messages::InPlace in_place{};
    std::optional<messages::Target> target{};
  };

  MessageEnd(const messages::Hello& hello, const messages::Hello& peer,
             const messages::Policy& policy) {
    switch_receives(messages::small_receives);
    protocol_.emplace(static_cast<Link&>(*this), sends_, receives_, hello, peer, policy);
  }
  ~MessageEnd() { operations_.clear(); }

  messages::Protocol* operator->() { return &*protocol_; }
  void advance() {
    needs_advance_ = false;
    protocol_->advance();
    if (protocol_->wants_spill()) {
      protocol_->spill();
      protocol_->advance();
    }
    tend_receives();
    protocol_->tell_credits();
  }

  /// The socket has been given memory for other receives, or must give its large ones back.
  void grow(std::uint32_t count, std::uint32_t frame_size) {
    if (!large_) offered_ = {messages::small_receives.count, count, frame_size};
  }
  void shrink() {
    offered_.reset();
    is_shrinking_ = large_;
  }
  [[nodiscard]] bool has_large_receives() const { return large_; }

  /// An operation on `bytes`, in buffers of the sizes `cuts` and one for the rest.
  MessageOperation& make(detail::OperationKind kind, std::vector<std::uint8_t> bytes = {},
                         const std::vector<std::size_t>& cuts = {}) {
    MessageOperation& operation = operations_.emplace_back();
    operation.kind = kind;
    operation.bytes = std::move(bytes);
    asio::mutable_buffer rest = asio::buffer(operation.bytes);
    for (std::size_t index = 0; rest.size() != 0; ++index) {
      const auto part = index < cuts.size() ? asio::buffer(rest, cuts[index]) : rest;
      if (part.size() != 0) operation.parts.push_back(part);
      rest += part.size();
    }
    operation.set_segments(operation.parts);
    operation.size = operation.bytes.size();
    return operation;
  }
  MessageOperation& start(MessageOperation& operation) {
    detail::WaitingTransfers& queue = queue_of(operation);
    if (&queue == &sends_ && send_directly(operation)) return operation;
    queue.error_of_later_ones() ? fail(operation, queue.error_of_later_ones())
                                : queue.append(operation);
    advance();
    return operation;
  }
  /// As the socket does it.
  void cancel(MessageOperation* only) {
    if (only == nullptr) {
      for (detail::WaitingTransfers* queue : {&sends_, &receives_}) {
        while (queue->has_waiting()) fail(queue->pop(), asio::error::operation_aborted);
      }
    }
    if (only == nullptr || only->is_taken) {
      protocol_->cancel({only});
    } else {
      queue_of(*only).remove(*only);
      fail(*only, asio::error::operation_aborted);
    }
    advance();
  }
  [[nodiscard]] bool is_idle() const { return sends_.empty() && receives_.empty(); }

  /// A region of the program's.
  void add_region(asio::const_buffer bytes, Use use) { keys_[next_key_++] = {bytes, use, false}; }
  void adopt(asio::const_buffer bytes) { adopted_.push_back(bytes); }
  [[nodiscard]] std::size_t pinned() const { return pinned_; }
  /// Lets the oldest pending registration finish. False if there is none.
  bool finish_pin() {
    if (pending_pins_.empty()) return false;
    if (const auto pin = pending_pins_.front().lock()) pin->finish();
    pending_pins_.pop_front();
    advance();
    return true;
  }

  /// What the adapter does with a SEND. Throws a `Violation`.
  void hear(std::span<const std::byte> frame) {
    if (posted_.empty()) return note("a frame found no receive");
    const std::uint32_t index = posted_.front();
    posted_.pop_front();
    if (frame.size() > buffers_[index].size()) return note("a frame was too large");
    std::ranges::copy(frame, buffers_[index].begin());
    const std::span arrived = std::span(buffers_[index]).first(frame.size());
    if (takes_short_way() && receives_.has_waiting() &&
        protocol_->receive_directly(receives_.front(), index, arrived)) {
      release(index);
      complete(receives_.pop());
      needs_advance_ = needs_advance_ || protocol_->has_work() || offered_ || is_shrinking_;
    } else {
      needs_advance_ = true;
      protocol_->on_frame(index, arrived);
    }
  }
  /// Only if the socket would, after what it has heard.
  void advance_if_needed() {
    if (needs_advance_) advance();
  }

  /// Carries out the oldest work request, and returns it with all its bytes.
  std::optional<Work> transmit() {
    if (transmitted_ == works_.size()) return std::nullopt;
    Work work = works_[transmitted_++];
    const asio::const_buffer tail = work.in_place.bytes;
    if (tail.size() != 0 && !allows(work.in_place.key, tail, Use::source)) note("a bad lkey");
    const auto* const first = static_cast<const std::byte*>(tail.data());
    work.copied.insert(work.copied.end(), first, first + tail.size());
    return work;
  }
  /// The same, toward `peer`, which is not advanced. False if there is none.
  bool transmit_to(MessageEnd& peer) {
    const std::optional<Work> work = transmit();
    if (work && work->target) peer.place(*work->target, work->copied);
    if (work && !work->target) peer.hear(work->copied);
    return work.has_value();
  }
  /// Retires the oldest work request that has been carried out. False if there is none.
  bool retire() {
    if (transmitted_ == 0) return false;
    works_.pop_front();
    --transmitted_;
    ++retired_;
    advance();
    return true;
  }
  void lose_connection(error_code error) {
    works_.clear();
    transmitted_ = 0;
    protocol_->end(error);
    advance();
  }

  std::size_t send_queue_depth = 64;
  std::size_t locked_memory_limit = SIZE_MAX;
  bool pins_at_once = true;
  /// In the order of their handlers.
  std::deque<MessageOperation*> completed;
  std::string fault;

 private:
  struct Key {
    asio::const_buffer bytes;
    Use use;
    bool is_pin;
  };

  struct CountedPin : messages::Pin {
    CountedPin(MessageEnd& end, const Key& what) : end(end), what(what) {
      size = what.bytes.size();
    }
    CountedPin(const CountedPin&) = delete;
    ~CountedPin() {
      if (end.keys_.erase(key) != 0) end.pinned_ -= size;
    }
    void finish() {
      state = size > end.locked_memory_limit - end.pinned_ ? State::failed : State::ready;
      if (state == State::failed) return;
      end.pinned_ += size;
      end.keys_[key = end.next_key_++] = what;
    }

    MessageEnd& end;
    Key what;
  };

  static std::uintptr_t address_of(asio::const_buffer bytes) {
    return reinterpret_cast<std::uintptr_t>(bytes.data());
  }
  static bool covers(asio::const_buffer whole, std::uintptr_t address, std::size_t size) {
    const std::uintptr_t offset = address - address_of(whole);
    return offset < whole.size() && size <= whole.size() - offset;
  }
  static bool covers(asio::const_buffer whole, asio::const_buffer part) {
    return covers(whole, address_of(part), part.size());
  }
  [[nodiscard]] bool allows(std::uint32_t key, asio::const_buffer bytes, Use use) const {
    const auto found = keys_.find(key);
    return found != keys_.end() && found->second.use == use && covers(found->second.bytes, bytes);
  }
  detail::WaitingTransfers& queue_of(const MessageOperation& operation) {
    return operation.kind == detail::OperationKind::write ? sends_ : receives_;
  }
  [[nodiscard]] bool takes_short_way() const { return adopted_.empty(); }
  bool send_directly(MessageOperation& send) {
    std::vector<std::byte> frame(sizeof(messages::Header) + send.size);
    if (!takes_short_way() || !sends_.empty() || sends_.error_of_later_ones() ||
        send.parts.size() != 1 || works_.size() == send_queue_depth ||
        !protocol_->send_directly(send, frame.data())) {
      return false;
    }
    asio::buffer_copy(asio::buffer(frame) + sizeof(messages::Header), send.parts);
    works_.push_back({std::move(frame)});
    complete(send);
    return true;
  }
  void fail(detail::Transfer& operation, error_code error) {
    operation.error = error;
    complete(operation);
  }
  void note(const char* what) {
    if (fault.empty()) fault = what;
  }
  void place(const messages::Target& target, std::span<const std::byte> bytes) {
    auto* const place = std::bit_cast<std::byte*>(target.address);
    if (!allows(target.key, {place, bytes.size()}, Use::target)) return note("a bad rkey");
    std::ranges::copy(bytes, place);
  }

  std::byte* queue(std::size_t size, const messages::InPlace& in_place,
                   const std::optional<messages::Target>& target) {
    if (works_.size() == send_queue_depth) return nullptr;
    Work& work = works_.emplace_back(Work{{}, in_place, target});
    work.copied.reserve(1);
    work.copied.resize(size);
    return work.copied.data();
  }
  std::byte* send(std::size_t size) noexcept override { return queue(size, {}, {}); }
  std::byte* write(std::size_t size, const messages::Target& target) noexcept override {
    return queue(size, {}, target);
  }
  std::byte* send(std::size_t size, const messages::InPlace& tail) noexcept override {
    return queue(size, tail, {});
  }
  bool write(const messages::InPlace& source, const messages::Target& target) noexcept override {
    return queue(0, source, target) != nullptr;
  }
  [[nodiscard]] std::uint64_t queued() const noexcept override { return retired_ + works_.size(); }
  [[nodiscard]] std::uint64_t retired() const noexcept override { return retired_; }

  void release(std::uint32_t buffer) noexcept override {
    std::ranges::fill(buffers_.at(buffer), std::byte{0xee});
    released_.push_back(buffer);
  }
  void post_released() noexcept override {
    for (const std::uint32_t buffer : std::exchange(released_, {})) {
      if (std::ranges::count(posted_, buffer) != 0) note("a receive was posted twice");
      posted_.push_back(buffer);
    }
  }
  void switch_receives(const messages::ReceiveSet& next) noexcept override {
    released_.clear();
    for (std::uint32_t index = 0; index < next.count; ++index) {
      buffers_[next.first_buffer + index].resize(sizeof(messages::Header) + next.frame_size);
      release(next.first_buffer + index);
    }
    post_released();
  }
  void tend_receives() {
    if (protocol_->is_switching()) return;
    if (offered_ && protocol_->switch_receives(*offered_)) {
      offered_.reset();
      large_ = true;
    } else if (is_shrinking_ && protocol_->has_small_receives()) {
      const auto is_large = [](std::uint32_t index) {
        return index >= messages::small_receives.count;
      };
      if (std::ranges::any_of(posted_, is_large)) note("posted memory was given back");
      std::erase_if(buffers_, [&](const auto& buffer) { return is_large(buffer.first); });
      large_ = is_shrinking_ = false;
    } else if (is_shrinking_) {
      protocol_->switch_receives(messages::small_receives);
    }
  }

  std::optional<std::uint32_t> find_key(asio::const_buffer bytes, Use use) noexcept override {
    for (const auto& [number, key] : keys_) {
      if (!key.is_pin && allows(number, bytes, use)) return number;
    }
    return std::nullopt;
  }
  bool has_adopted(std::span<const asio::mutable_buffer> segments) noexcept override {
    return std::ranges::any_of(segments, [&](asio::const_buffer segment) {
      return std::ranges::any_of(adopted_, [&](auto whole) { return covers(whole, segment); });
    });
  }
  std::shared_ptr<const messages::Pin> pin(asio::mutable_buffer bytes, Use use) noexcept override {
    auto pin = std::make_shared<CountedPin>(*this, Key{bytes, use, true});
    pins_at_once ? pin->finish() : pending_pins_.push_back(pin);
    return pin;
  }

  void complete(detail::Transfer& transfer) noexcept override {
    auto& operation = static_cast<MessageOperation&>(transfer);
    if (std::exchange(operation.is_done, true)) note("an operation completed twice");
    const asio::const_buffer own = operation.kind == detail::OperationKind::receive_message
                                       ? operation.result.data()
                                       : asio::buffer(operation.bytes);
    for (const Work& work : works_) {
      if (covers(own, work.in_place.bytes)) note("the adapter still reads a completed send");
    }
    for (const auto& [number, key] : keys_) {
      if (key.is_pin && covers(own, key.bytes)) note("a key outlived its operation");
    }
    completed.push_back(&operation);
  }

  std::map<std::uint32_t, std::vector<std::byte>> buffers_;
  std::optional<messages::ReceiveSet> offered_;
  bool needs_advance_ = false;
  bool large_ = false;
  bool is_shrinking_ = false;
  std::vector<std::uint32_t> released_;
  std::deque<std::uint32_t> posted_;
  std::deque<Work> works_;
  std::size_t transmitted_ = 0;
  std::uint64_t retired_ = 0;
  std::map<std::uint32_t, Key> keys_;
  std::uint32_t next_key_ = 1;
  std::size_t pinned_ = 0;
  std::deque<std::weak_ptr<CountedPin>> pending_pins_;
  std::vector<asio::const_buffer> adopted_;
  std::list<MessageOperation> operations_;
  detail::WaitingTransfers sends_;
  detail::WaitingTransfers receives_;
  std::optional<messages::Protocol> protocol_;
};

}  // namespace asio_rdma::test
