// The main() of every test program, with a watchdog that ends a test that hangs.
// A test that skips is not counted as passed. A filter that matches no test is a failure.

#define DOCTEST_CONFIG_IMPLEMENT
#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdlib>
#include <cstring>
#include <iostream>
#include <string>
#include <vector>

namespace {

constexpr unsigned default_limit_seconds = 300;

std::atomic<const char*> running_test{""};
bool nothing_matched = false;
std::string reason_to_skip;

void report_hang(int /*signal*/) {
  for (const char* text : {"\nWATCHDOG: this test hangs: ", running_test.load(), "\n"}) {
    [[maybe_unused]] const auto written = write(STDERR_FILENO, text, std::strlen(text));
  }
  _exit(3);
}

/// A test may ask for another limit with `doctest::timeout`.
struct Watchdog final : doctest::IReporter {
  explicit Watchdog(const doctest::ContextOptions& /*options*/) {
    static_cast<void>(std::signal(SIGALRM, report_hang));
  }

  void test_case_start(const doctest::TestCaseData& test) override {
    running_test = test.m_name;
    alarm(test.m_timeout > 0 ? static_cast<unsigned>(test.m_timeout) : default_limit_seconds);
  }
  void test_case_end(const doctest::CurrentTestCaseStats& /*statistics*/) override { alarm(0); }

  void report_query(const doctest::QueryData& /*query*/) override {}
  void test_run_start() override {}
  void test_run_end(const doctest::TestRunStats& statistics) override {
    nothing_matched = statistics.numTestCasesPassingFilters == 0;
  }
  void test_case_reenter(const doctest::TestCaseData& /*test*/) override {}
  void test_case_exception(const doctest::TestCaseException& /*exception*/) override {}
  void subcase_start(const doctest::SubcaseSignature& /*subcase*/) override {}
  void subcase_end() override {}
  void log_assert(const doctest::AssertData& /*assertion*/) override {}
  void log_message(const doctest::MessageData& /*message*/) override {}
  void test_case_skipped(const doctest::TestCaseData& /*test*/) override {}
};

/// doctest's own report, but a test can also skip once it runs.
class ReporterOfSkips final : public doctest::ConsoleReporter {
 public:
  using ConsoleReporter::ConsoleReporter;

  void test_case_end(const doctest::CurrentTestCaseStats& statistics) override {
    ConsoleReporter::test_case_end(statistics);
    if (!reason_to_skip.empty() && statistics.testCaseSuccess) {
      skipped_.push_back(std::string(tc->m_name) + " (" + reason_to_skip + ")");
    }
    reason_to_skip.clear();
  }

  void test_run_end(const doctest::TestRunStats& statistics) override {
    for (const std::string& test : skipped_) s << "skipped: " << test << '\n';
    doctest::TestRunStats corrected = statistics;
    corrected.numTestCasesPassingFilters -= static_cast<unsigned>(skipped_.size());
    ConsoleReporter::test_run_end(corrected);
  }

 private:
  std::vector<std::string> skipped_;
};

}  // namespace

namespace asio_rdma::test {

void note_skip(const std::string& reason) {
  if (reason != reason_to_skip) std::cout << "SKIP: " << reason << '\n';
  reason_to_skip = reason;
}

}  // namespace asio_rdma::test

REGISTER_LISTENER("watchdog", 1, Watchdog);
REGISTER_REPORTER("console with skips", 1, ReporterOfSkips);

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
  context.addFilter("reporters", "console with skips");
  if (const char* part = std::getenv("ASIO_RDMA_TEST_CASE")) {  // NOLINT(concurrency-mt-unsafe)
    std::string filter = std::string("*") + part + "*";
    // A comma would begin another filter.
    std::replace(filter.begin(), filter.end(), ',', '?');
    context.addFilter("test-case", filter.c_str());
  }
  const char* policy = std::getenv("ASIO_RDMA_TRANSPORT");  // NOLINT(concurrency-mt-unsafe)
  if (policy != nullptr && std::strcmp(policy, "tcp_only") == 0) {
    context.addFilter("test-suite-exclude", "rdma");
  }
  const int status = context.run();
  if (nothing_matched) std::cerr << "no test matches the filter\n";
  return nothing_matched ? EXIT_FAILURE : status;
}
