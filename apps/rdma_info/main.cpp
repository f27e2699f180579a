#include "common/command_line.hpp"
#include "rdma_info/diagnosis.hpp"
#include "rdma_info/json.hpp"
#include "rdma_info/survey.hpp"
#include "rdma_info/table.hpp"

namespace programs {
namespace {

Program describe_program() {
  return {
      .name = "rdma_info",
      .synopsis = "[OPTIONS]",
      .summary =
          "Lists this machine's RDMA devices with their ports, GIDs, addresses and limits, and "
          "says what\nstops RDMA from working, with the cure. It fails unless RDMA is usable.",
      .flags = {{"json", 0, "", "", "print one JSON object in place of the table"}},
      .positional = "",
      .aliases = {},
      .hints = {},
      .examples =
          "  rdma_info                                   the devices, and what is wrong\n"
          "  rdma_info >/dev/null && rdma_server         start only where RDMA works\n"
          "  rdma_info --json | jq -r '.devices[].addresses[]'",
  };
}

void show_machine(const Arguments& arguments) {
  const Survey survey = survey_machine();
  const Diagnosis diagnosis = diagnose(survey);
  print_result(arguments.has("json") ? to_json(survey, diagnosis) : to_table(survey, diagnosis));
  if (!diagnosis.usable()) throw std::runtime_error("RDMA is not usable here");
}

}  // namespace
}  // namespace programs

int main(int argc, char** argv) {
  return programs::run_program(programs::describe_program(), argc, argv, programs::show_machine);
}
