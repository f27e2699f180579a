#pragma once

#include <array>
#include <asio_rdma/stream.hpp>
#include <istream>
#include <memory>
#include <streambuf>

namespace asio_rdma {

namespace detail {

/// The context of the `IoStream`s that are given none. It lasts as long as one of them does.
std::shared_ptr<asio::io_context> context_for_iostreams();

}  // namespace detail

/// A `std::streambuf` on a `Stream`, in place of `asio::basic_socket_streambuf`. Its calls block,
/// until the expiry if one is set.
class StreamBuffer : public std::streambuf {
 public:
  using clock_type = Stream::clock_type;
  using time_point = clock_type::time_point;
  using duration = clock_type::duration;

  StreamBuffer() : context_(detail::context_for_iostreams()), stream_(*context_) {}
  explicit StreamBuffer(Stream stream) noexcept : stream_(std::move(stream)) {}
  StreamBuffer(StreamBuffer&& other) noexcept;
  StreamBuffer& operator=(StreamBuffer&& other) noexcept;
  /// Flushes.
  ~StreamBuffer() override;

  /// These give null after a failure. `server` is an endpoint, or a host and a service.
  template <class... Server>
  StreamBuffer* connect(const Server&... server) {
    stream_.close();
    forget_bytes();
    expiring_stream().connect(server..., error_);
    return error_ ? nullptr : this;
  }
  StreamBuffer* close();

  [[nodiscard]] Stream& socket() noexcept { return stream_; }
  /// Of the last call.
  [[nodiscard]] const error_code& error() const noexcept { return error_; }

  [[nodiscard]] time_point expiry() const noexcept { return expiry_; }
  void expires_at(const time_point& time) noexcept { expiry_ = time; }
  void expires_after(const duration& time) noexcept;

 protected:
  /// @cond
  int_type underflow() override;
  int_type overflow(int_type character) override;
  int sync() override;
  /// @endcond

 private:
  struct Buffers {
    std::array<char, 4096> in;
    std::array<char, 4096> out;
  };

  Stream& expiring_stream() noexcept;
  void forget_bytes() noexcept;

  /// Null if the stream came with a context.
  std::shared_ptr<asio::io_context> context_;
  Stream stream_;
  std::unique_ptr<Buffers> buffers_;
  error_code error_;
  time_point expiry_ = time_point::max();
};

/// A `std::iostream` on a `Stream`, in place of `tcp::iostream`.
class IoStream : public std::iostream {
 public:
  using clock_type = StreamBuffer::clock_type;
  using time_point = StreamBuffer::time_point;
  using duration = StreamBuffer::duration;

  IoStream() : IoStream(StreamBuffer()) {}
  explicit IoStream(Stream stream) : IoStream(StreamBuffer(std::move(stream))) {}
  explicit IoStream(const Endpoint& server) : IoStream() { connect(server); }
  IoStream(std::string_view host, std::string_view service) : IoStream() { connect(host, service); }
  IoStream(IoStream&& other) noexcept
      : std::iostream(std::move(other)),
        buffer_(std::move(other.buffer_)) {  // NOLINT(*-after-move)
    set_rdbuf(&buffer_);
  }
  IoStream& operator=(IoStream&& other) noexcept {
    buffer_ = std::move(other.buffer_);
    std::iostream::swap(other);
    return *this;
  }
  ~IoStream() override = default;

  /// These set `failbit` after a failure.
  template <class... Server>
  void connect(const Server&... server) {
    if (buffer_.connect(server...) == nullptr) setstate(failbit);
  }
  void close() {
    if (buffer_.close() == nullptr) setstate(failbit);
  }

  [[nodiscard]] StreamBuffer* rdbuf() const noexcept { return &buffer_; }
  [[nodiscard]] Stream& socket() noexcept { return buffer_.socket(); }
  [[nodiscard]] const error_code& error() const noexcept { return buffer_.error(); }

  [[nodiscard]] time_point expiry() const noexcept { return buffer_.expiry(); }
  void expires_at(const time_point& time) noexcept { buffer_.expires_at(time); }
  void expires_after(const duration& time) noexcept { buffer_.expires_after(time); }

 private:
  // As with Asio's, each output is flushed.
  explicit IoStream(StreamBuffer buffer) : std::iostream(nullptr), buffer_(std::move(buffer)) {
    std::iostream::rdbuf(&buffer_);
    setf(unitbuf);
  }

  mutable StreamBuffer buffer_;
};

}  // namespace asio_rdma
