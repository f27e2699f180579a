#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

namespace asio_rdma::test {

/// A child process. It is killed when this object, or this process, ends.
class Child {
 public:
  static constexpr int killed_by(int signal) { return 128 + signal; }

  /// Forks, and exits with the result of `work`.
  explicit Child(const std::function<int()>& work);
  /// Runs a program.
  explicit Child(std::vector<std::string> command);
  Child(const Child&) = delete;
  Child& operator=(const Child&) = delete;
  ~Child();

  /// Each returns once it has taken effect.
  void kill();
  void stop();
  void resume();

  [[nodiscard]] bool has_ended();
  /// Gives the status as a shell does.
  int wait();

  /// Its stdout and stderr so far.
  [[nodiscard]] std::string output() const;

 private:
  void collect(int options);

  int output_;
  pid_t id_;
  std::optional<int> status_;
};

/// Runs the current test alone, with these arguments for `env`.
std::vector<std::string> command_for_this_test(const std::vector<std::string>& settings);

/// For a test that must be the first in its process to use RDMA. Runs the current test in a new
/// process that has `variable` in its environment, and is true only there. `setting` is a further
/// NAME=VALUE.
bool in_new_process_with(const std::string& variable, const std::string& setting = {});

/// Makes this process an ordinary user's, who may lock that much memory. Devices that are open do
/// not survive that.
void become_user_limited_to(std::size_t kibibytes);
/// True in a new process of such a user.
bool as_user_limited_to(std::size_t kibibytes);

}  // namespace asio_rdma::test
