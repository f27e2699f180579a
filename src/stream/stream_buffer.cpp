#include <asio_rdma/iostream.hpp>
#include <mutex>

#include "engine/clock.hpp"
#include "internals.hpp"

namespace asio_rdma {

std::shared_ptr<asio::io_context> detail::context_for_iostreams() {
  struct Shared {
    std::mutex mutex;
    std::weak_ptr<asio::io_context> context;
  };
  // Never destroyed, since a global's destructor may still make a stream.
  static auto* const shared = new Shared;
  const std::lock_guard lock(shared->mutex);
  std::shared_ptr<asio::io_context> context = shared->context.lock();
  if (!context) shared->context = context = std::make_shared<asio::io_context>();
  return context;
}

StreamBuffer::StreamBuffer(StreamBuffer&& other) noexcept
    : std::streambuf(other),
      context_(other.context_),
      stream_(std::move(other.stream_)),
      buffers_(std::move(other.buffers_)),
      error_(other.error_),
      expiry_(other.expiry_) {
  other.forget_bytes();
}

StreamBuffer& StreamBuffer::operator=(StreamBuffer&& other) noexcept {
  if (this != &other) {
    std::destroy_at(this);
    std::construct_at(this, std::move(other));
  }
  return *this;
}

StreamBuffer::~StreamBuffer() { StreamBuffer::sync(); }

StreamBuffer* StreamBuffer::close() {
  const bool is_flushed = sync() == 0;
  stream_.close();
  forget_bytes();
  return is_flushed ? this : nullptr;
}

void StreamBuffer::expires_after(const duration& time) noexcept {
  expiry_ = detail::expiry(clock_type::now(), std::max(time, duration(1)));
}

Stream& StreamBuffer::expiring_stream() noexcept {
  detail::Internals::expiry_of_blocking_calls(static_cast<BasicSocket&>(stream_)) = expiry_;
  return stream_;
}

void StreamBuffer::forget_bytes() noexcept {
  setg(nullptr, nullptr, nullptr);
  setp(nullptr, nullptr);
}

StreamBuffer::int_type StreamBuffer::underflow() {
  if (!buffers_) buffers_ = std::make_unique<Buffers>();
  // The last characters stay, for `unget`.
  const std::ptrdiff_t kept = std::min<std::ptrdiff_t>(egptr() - eback(), 8);
  char* const first = buffers_->in.data();
  std::copy(egptr() - kept, egptr(), first);
  const auto room = asio::buffer(buffers_->in) + static_cast<std::size_t>(kept);
  const std::size_t size = expiring_stream().read_some(room, error_);
  setg(first, first + kept, first + kept + size);
  return size != 0 ? traits_type::to_int_type(*gptr()) : traits_type::eof();
}

StreamBuffer::int_type StreamBuffer::overflow(int_type character) {
  if (sync() != 0) return traits_type::eof();
  if (!buffers_) buffers_ = std::make_unique<Buffers>();
  setp(buffers_->out.data(), buffers_->out.data() + buffers_->out.size());
  if (traits_type::eq_int_type(character, traits_type::eof())) return 0;
  return sputc(traits_type::to_char_type(character));
}

int StreamBuffer::sync() {
  asio::const_buffer rest(pbase(), static_cast<std::size_t>(pptr() - pbase()));
  setp(pbase(), epptr());
  while (rest.size() != 0) {
    rest += expiring_stream().write_some(rest, error_);
    if (error_) return -1;
  }
  return 0;
}

}  // namespace asio_rdma
