// The main() of every test program, with a watchdog that ends a test that hangs.
// A filter that matches no test is a failure.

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

namespace {

constexpr unsigned default_limit_seconds = 120;

std::atomic<const char*> running_test{""};
bool nothing_matched = false;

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

}  // namespace

REGISTER_LISTENER("watchdog", 1, Watchdog);

int main(int argc, char** argv) {
  doctest::Context context(argc, argv);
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
