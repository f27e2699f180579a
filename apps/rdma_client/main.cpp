#include "common/command_line.hpp"
#include "rdma_client/client.hpp"
#include "rdma_client/options.hpp"

int main(int argc, char** argv) {
  using namespace programs;
  return run_program(describe_client(), argc, argv,
                     [](const Arguments& arguments) { run_tests(read_client_options(arguments)); });
}
