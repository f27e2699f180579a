#include "common/command_line.hpp"
#include "common/escape.hpp"
#include "common/network_flags.hpp"
#include "common/output.hpp"
#include "rdma_info/diagnosis.hpp"
#include "rdma_info/json.hpp"
#include "rdma_info/survey.hpp"
#include "rdma_info/table.hpp"

namespace programs {
namespace {

Program describe_program() {
  return {
      .name = "rdma_info",
      .synopsis = "[DEVICE] [OPTIONS]",
      .summary =
          "Lists this machine's RDMA devices with their ports, GIDs, addresses, counters and "
          "limits, "
          "and\nsays what stops RDMA from working, with the cure. It fails unless RDMA is usable.",
      .flags = {device_flag("show and judge only this device"),
                {"json", 'J', "", "", "print one JSON object in place of the table"}},
      .positionals = {"device"},
      .aliases = {device_alias(), {"ib-dev", 0, "device"}},
      .hints = {{"-v --verbose -l --list", "all is shown without a flag"}},
      .examples =
          "  rdma_info                                   the devices, and what is wrong\n"
          "  rdma_info mlx5_0                            one of them\n"
          "  rdma_info >/dev/null && rdma_server         start only where RDMA works\n"
          "  rdma_info --json | jq -r '.devices[].addresses[]'",
  };
}

void show_machine(const Arguments& arguments) {
  const Survey survey = survey_machine(arguments.given("device"));
  const Diagnosis diagnosis = diagnose(survey);
  print_result(arguments.has("json") ? to_json(survey, diagnosis) : to_table(survey, diagnosis));
  if (!diagnosis.usable()) {
    throw std::runtime_error(escape(arguments.given("device").value_or("RDMA")) +
                             " is not usable here");
  }
}

}  // namespace
}  // namespace programs

int main(int argc, char** argv) {
  return programs::run_program(programs::describe_program(), argc, argv, programs::show_machine);
}
