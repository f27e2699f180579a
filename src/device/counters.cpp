#include "device/counters.hpp"

#include <fstream>

namespace asio_rdma::detail {

Counters read_counters(const std::string& device, unsigned port,
                       const std::filesystem::path& devices_folder) {
  const std::filesystem::path folder = devices_folder / device / "ports" / std::to_string(port);
  Counters counters;
  // The driver's own counters, and InfiniBand's standard ones. A port may lack either folder.
  for (const char* group : {"hw_counters", "counters"}) {
    std::error_code error;
    for (std::filesystem::directory_iterator file(folder / group, error);
         !error && file != end(file); file.increment(error)) {
      const std::string name = file->path().filename();
      // `lifespan` is a setting: how long the kernel caches the others. A counter that the adapter
      // lacks reads as "N/A", or not at all.
      std::uint64_t value = 0;
      if (name != "lifespan" && std::ifstream(file->path()) >> value) counters.emplace(name, value);
    }
  }
  return counters;
}

std::optional<std::uint64_t> read_driver_counter(const std::string& device, unsigned port,
                                                 const std::string& name) {
  std::ifstream file("/sys/class/infiniband/" + device + "/ports/" + std::to_string(port) +
                     "/hw_counters/" + name);
  std::uint64_t value = 0;
  return file >> value ? std::optional(value) : std::nullopt;
}

}  // namespace asio_rdma::detail
