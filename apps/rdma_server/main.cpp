#include "common/command_line.hpp"
#include "rdma_server/server.hpp"

int main(int argc, char** argv) {
  using namespace programs;
  return run_program(describe_server(), argc, argv,
                     [](const Arguments& arguments) { serve(read_server_options(arguments)); });
}
