#include "rdma_cat/blocking_file.hpp"

#include <poll.h>
#include <unistd.h>

#include <boost/asio/post.hpp>
#include <cerrno>
#include <condition_variable>
#include <mutex>
#include <optional>
#include <thread>
#include <utility>
#include <vector>

namespace programs {

/// What the thread uses. It may outlive the `BlockingFile` and the context.
class BlockingFile::Worker {
 public:
  enum class Call { read, write, close };

  struct Job {
    Call call;
    std::size_t size;
    Handler handler;
  };

  Worker(boost::asio::io_context& context, int descriptor)
      : context_(&context), descriptor_(descriptor) {}

  boost::asio::mutable_buffer buffer() noexcept { return boost::asio::buffer(buffer_); }

  void start(Job job) {
    std::unique_lock held(mutex_);
    job_ = std::move(job);
    held.unlock();
    changed_.notify_one();
  }

  void abandon() {
    const std::lock_guard held(mutex_);
    context_ = nullptr;
    changed_.notify_one();
  }

  void run() {
    std::unique_lock held(mutex_);
    for (;;) {
      changed_.wait(held, [this] { return job_ || context_ == nullptr; });
      if (context_ == nullptr) return;
      Job job = *std::exchange(job_, std::nullopt);
      held.unlock();
      const ssize_t result = perform(job);
      const boost::system::error_code error(result < 0 ? errno : 0,
                                            boost::system::system_category());
      const std::size_t size = result < 0 ? 0 : static_cast<std::size_t>(result);
      held.lock();
      if (context_ == nullptr) return;
      boost::asio::post(*context_,
                        [handler = std::move(job.handler), error, size] { handler(error, size); });
    }
  }

 private:
  static constexpr std::size_t buffer_size = std::size_t{128} << 10;

  ssize_t perform(const Job& job) {
    if (job.call == Call::read) return read_some();
    return job.call == Call::write ? write_all(job.size) : ::close(descriptor_);
  }

  ssize_t read_some() {
    for (;;) {
      const ssize_t size = ::read(descriptor_, buffer_.data(), buffer_.size());
      if (size >= 0 || !wait_to_retry(POLLIN)) return size;
    }
  }

  ssize_t write_all(std::size_t size) {
    for (std::size_t done = 0; done < size;) {
      const ssize_t written = ::write(descriptor_, &buffer_[done], size - done);
      if (written >= 0) {
        done += static_cast<std::size_t>(written);
      } else if (!wait_to_retry(POLLOUT)) {
        return written;
      }
    }
    return static_cast<ssize_t>(size);
  }

  /// Another process may have made the descriptor non-blocking.
  [[nodiscard]] bool wait_to_retry(short event) const {
    pollfd wanted{.fd = descriptor_, .events = event, .revents = 0};
    return (errno == EAGAIN && ::poll(&wanted, 1, -1) >= 0) || errno == EINTR;
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  boost::asio::io_context* context_;  ///< Null once abandoned.
  std::optional<Job> job_;
  int descriptor_;
  std::vector<char> buffer_ = std::vector<char>(buffer_size);
};

BlockingFile::BlockingFile(boost::asio::io_context& context, int descriptor)
    : worker_(std::make_shared<Worker>(context, descriptor)) {
  std::thread([worker = worker_] { worker->run(); }).detach();
}

BlockingFile::~BlockingFile() { worker_->abandon(); }

boost::asio::mutable_buffer BlockingFile::buffer() const noexcept { return worker_->buffer(); }

void BlockingFile::read_some(Handler handler) {
  worker_->start({Worker::Call::read, 0, std::move(handler)});
}

void BlockingFile::write(std::size_t size, Handler handler) {
  worker_->start({Worker::Call::write, size, std::move(handler)});
}

void BlockingFile::close(Handler handler) {
  worker_->start({Worker::Call::close, 0, std::move(handler)});
}

}  // namespace programs
