#include "rdma_client/report.hpp"

#include <doctest/doctest.h>

using namespace programs;

TEST_CASE("the table's notes show the counters of trouble, and with -v those of traffic too") {
  Result result{.request = {}, .device = "rxe0", .counters = {{"sent_pkts", 900}}};
  CHECK(table_notes(result, false).empty());
  result.counters["completer_retry_err"] = 21;
  CHECK(table_notes(result, false).at(0) == "counters of rxe0: completer_retry_err +21");
  CHECK(table_notes(result, true).at(0) ==
        "counters of rxe0: completer_retry_err +21, sent_pkts +900");
}
