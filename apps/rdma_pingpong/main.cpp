#include "common/command_line.hpp"
#include "rdma_pingpong/options.hpp"
#include "rdma_pingpong/pingpong.hpp"

int main(int argc, char** argv) {
  using namespace programs;
  return run_program(describe_pingpong(), argc, argv, [](const Arguments& arguments) {
    run_pingpong(read_pingpong_options(arguments));
  });
}
