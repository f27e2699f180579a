#include "device/counters.hpp"

#include <unistd.h>

#include <fstream>

#include "support/checks.hpp"

namespace asio_rdma::detail {

TEST_CASE("a port's counters come from both of its folders, without the files that hold no count") {
  namespace filesystem = std::filesystem;
  const filesystem::path devices =
      filesystem::temp_directory_path() / ("asio_rdma-counters-" + std::to_string(getpid()));
  const auto write = [&](const std::string& name, const std::string& text) {
    const filesystem::path file = devices / "mlx5_0/ports" / name;
    filesystem::create_directories(file.parent_path());
    std::ofstream(file) << text << '\n';
  };
  write("1/hw_counters/out_of_sequence", "21");
  write("1/hw_counters/lifespan", "10");
  write("1/counters/port_xmit_data", "18446744073709551615");
  write("1/counters/symbol_error", "N/A (no PMA)");
  write("2/counters/link_downed", "0");

  CHECK(read_counters("mlx5_0", 1, devices) ==
        Counters{{"out_of_sequence", 21}, {"port_xmit_data", UINT64_MAX}});
  CHECK(read_counters("mlx5_0", 2, devices) == Counters{{"link_downed", 0}});
  CHECK(read_counters("mlx5_0", 3, devices).empty());
  CHECK(read_counters("mlx5_1", 1, devices).empty());
  filesystem::remove_all(devices);
}

}  // namespace asio_rdma::detail
