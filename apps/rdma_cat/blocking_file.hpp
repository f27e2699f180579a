#pragma once

#include <boost/asio/buffer.hpp>
#include <boost/asio/io_context.hpp>
#include <boost/system/error_code.hpp>
#include <cstddef>
#include <functional>
#include <memory>

namespace programs {

/// Makes blocking calls on a descriptor, one at a time, on a thread of its own.
///
/// Asio's descriptors will not do for standard input and output: epoll refuses regular files, and
/// `O_NONBLOCK` would change a terminal or a pipe for every process that shares it.
class BlockingFile {
 public:
  /// Runs on the context, which the caller must keep from running out of work meanwhile.
  using Handler = std::function<void(boost::system::error_code, std::size_t)>;

  BlockingFile(boost::asio::io_context& context, int descriptor);
  BlockingFile(const BlockingFile&) = delete;
  BlockingFile& operator=(const BlockingFile&) = delete;

  /// Does not wait for a call that is blocked, since that may never return.
  ~BlockingFile();

  [[nodiscard]] boost::asio::mutable_buffer buffer() const noexcept;

  /// Reads into `buffer()`. A size of 0 without an error is the end of the file.
  void read_some(Handler handler);

  /// Writes all of the first `size` bytes of `buffer()`.
  void write(std::size_t size, Handler handler);

  /// Some file systems report a failed write only here.
  void close(Handler handler);

 private:
  class Worker;
  std::shared_ptr<Worker> worker_;
};

}  // namespace programs
