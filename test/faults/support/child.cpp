#include "faults/support/child.hpp"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <system_error>

#include "support/checks.hpp"

namespace asio_rdma::test {
namespace {

int execute(std::vector<std::string>& command) {
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  execvp(words.front(), words.data());
  std::perror(words.front());
  return 127;
}

}  // namespace

Child::Child(const std::function<int()>& work)
    : output_(memfd_create("output", MFD_CLOEXEC)), id_(fork()) {
  if (id_ < 0) throw std::system_error(errno, std::generic_category(), "fork");
  if (id_ != 0) return;
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  dup2(output_, STDOUT_FILENO);
  dup2(output_, STDERR_FILENO);
  // An exception must not carry the child on into the parent's tests.
  _exit([&]() noexcept { return work(); }());
}

Child::Child(std::vector<std::string> command) : Child([&] { return execute(command); }) {}

Child::~Child() {
  kill();
  close(output_);
}

void Child::kill() {
  if (!status_) ::kill(id_, SIGKILL);
  wait();
}

void Child::stop() {
  ::kill(id_, SIGSTOP);
  collect(WUNTRACED);
}

void Child::resume() {
  ::kill(id_, SIGCONT);
  collect(WCONTINUED);
}

bool Child::has_ended() {
  collect(WNOHANG);
  return status_.has_value();
}

int Child::wait() {
  while (!status_) collect(0);
  return *status_;
}

void Child::collect(int options) {
  int status = 0;
  if (status_ || waitpid(id_, &status, options) != id_) return;
  if (WIFEXITED(status)) status_ = WEXITSTATUS(status);
  if (WIFSIGNALED(status)) status_ = killed_by(WTERMSIG(status));
}

std::string Child::output() const {
  std::ifstream file("/proc/self/fd/" + std::to_string(output_));
  return {std::istreambuf_iterator<char>(file), {}};
}

std::vector<std::string> command_for_this_test(const std::vector<std::string>& settings) {
  std::vector<std::string> command{"env"};
  command.insert(command.end(), settings.begin(), settings.end());
  // A cross-built program cannot start itself.
  for (const char* word : std::initializer_list<const char*>{EMULATOR}) command.emplace_back(word);
  std::string filter = doctest::getContextOptions()->currentTest->m_name;
  std::replace(filter.begin(), filter.end(), ',', '?');
  command.insert(command.end(),
                 {std::filesystem::read_symlink("/proc/self/exe"), "--test-case=" + filter});
  return command;
}

bool in_new_process_with(const std::string& variable, const std::string& setting) {
  if (std::getenv(variable.c_str()) != nullptr) return true;  // NOLINT(concurrency-mt-unsafe)
  std::vector<std::string> settings{variable + "=1"};
  if (!setting.empty()) settings.push_back(setting);
  Child child(command_for_this_test(settings));
  const int status = child.wait();
  CHECK_MESSAGE(status == 0, child.output());
  const std::string output = child.output();
  if (const std::size_t line = output.find("SKIP: "); line != std::string::npos) {
    note_skip(output.substr(line + 6, output.find('\n', line) - line - 6));
  } else {
    CHECK_CONTAINS(output, " 1 passed");
  }
  return false;
}

void become_user_limited_to(std::size_t kibibytes) {
  constexpr uid_t nobody = 65534;
  const rlimit limit{kibibytes << 10, kibibytes << 10};
  REQUIRE(setrlimit(RLIMIT_MEMLOCK, &limit) == 0);
  REQUIRE(setuid(nobody) == 0);
  // As after a login. LeakSanitizer needs it.
  REQUIRE(prctl(PR_SET_DUMPABLE, 1) == 0);
}

bool as_user_limited_to(std::size_t kibibytes) {
  if (!in_new_process_with("TEST_AS_NOBODY")) return false;
  become_user_limited_to(kibibytes);
  return true;
}

}  // namespace asio_rdma::test
