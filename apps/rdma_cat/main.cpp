#include "common/command_line.hpp"
#include "rdma_cat/relay.hpp"

int main(int argc, char** argv) {
  using namespace programs;
  return run_program(describe_cat(), argc, argv,
                     [](const Arguments& arguments) { relay(read_cat_options(arguments)); });
}
