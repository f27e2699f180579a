#include "rdma_info/survey.hpp"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <asio_rdma/memory_region.hpp>
#include <boost/system/system_error.hpp>
#include <filesystem>
#include <fstream>

#include "common/addresses.hpp"

namespace programs {
namespace {

namespace filesystem = std::filesystem;

/// Sorted, and empty if there is no such folder.
std::vector<filesystem::path> list_folder(const filesystem::path& folder) {
  std::error_code ignored;
  std::vector<filesystem::path> entries(filesystem::directory_iterator(folder, ignored), {});
  std::ranges::sort(entries);
  return entries;
}

/// Really opens it, since a container's device rules do not show in the file's mode.
DeviceFile try_device_file(const std::string& name) {
  const std::string path = "/dev/infiniband/" + name;
  const int descriptor = open(path.c_str(), O_RDWR | O_CLOEXEC);
  const int number = descriptor < 0 ? errno : 0;
  if (descriptor >= 0) close(descriptor);
  return {path, {number, std::generic_category()}};
}

std::optional<DeviceFile> find_verbs_file(const std::string& device) {
  for (const filesystem::path& entry : list_folder("/sys/class/infiniband_verbs")) {
    std::string owner;
    std::ifstream(entry / "ibdev") >> owner;
    if (owner == device) return try_device_file(entry.filename());
  }
  return std::nullopt;
}

std::optional<DeviceFile> find_connection_manager() {
  const DeviceFile file = try_device_file("rdma_cm");
  std::error_code ignored;
  if (file.error && !filesystem::exists("/sys/class/misc/rdma_cm", ignored)) return std::nullopt;
  return file;
}

std::optional<std::uint64_t> read_locked_memory_limit() {
  rlimit limit{};
  if (getrlimit(RLIMIT_MEMLOCK, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return {};
  return limit.rlim_cur;
}

/// Only a trial tells, since some drivers exempt privileged users and others do not.
bool enforces(const asio_rdma::Device& device, std::uint64_t limit) {
  const asio_rdma::ProtectionDomain domain = device.default_domain();
  asio_rdma::error_code error;
  const auto region =
      asio_rdma::MemoryRegion::allocate(domain, limit + 1, asio_rdma::Access::local, error);
  return error == asio_rdma::error::locked_memory_limit;
}

/// The kernel names no interface for an iWARP GID, but the GID begins with the interface's MAC.
void find_iwarp_interface(asio_rdma::GidEntry& entry) {
  for (const filesystem::path& interface : list_folder("/sys/class/net")) {
    std::ifstream address(interface / "address");
    asio_rdma::Gid gid{};
    unsigned byte = 0;
    for (std::size_t index = 0; index < gid.size() && address >> std::hex >> byte; ++index) {
      gid[index] = static_cast<std::uint8_t>(byte);
      address.ignore();
    }
    if (gid == entry.gid && entry.interface.empty()) entry.interface = interface.filename();
  }
}

OpenDevice survey_device(const asio_rdma::Device& device, const Survey& machine) {
  OpenDevice facts;
  facts.device = device;
  try {
    facts.ports = device.ports();
    facts.counters = device.counters();
    for (asio_rdma::Port& port : facts.ports) {
      if (port.transport == asio_rdma::Transport::iwarp) {
        std::ranges::for_each(port.gids, find_iwarp_interface);
      }
    }
    const std::uint64_t limit = machine.locked_memory_limit.value_or(ample_locked_memory);
    facts.short_of_locked_memory = limit < ample_locked_memory && enforces(device, limit);
    if (machine.has_connection_manager()) facts.addresses = device.addresses();
  } catch (const boost::system::system_error& error) {
    facts.failure = error.what();
  }
  return facts;
}

}  // namespace

Survey survey_machine(const std::optional<std::string>& only) {
  Survey survey;
  for (const filesystem::path& entry : list_folder("/sys/class/infiniband")) {
    const std::string name = entry.filename();
    if (!only || name == *only) survey.kernel_devices.push_back({name, find_verbs_file(name)});
  }
  // A device that the kernel has gets its diagnosis, even if the library cannot open it.
  if (only && survey.kernel_devices.empty()) find_device(*only);
  survey.connection_manager = find_connection_manager();
  survey.locked_memory_limit = read_locked_memory_limit();
  // The kernel's list shows what is missing from this one, and why.
  asio_rdma::error_code error;
  for (const asio_rdma::Device& device : asio_rdma::devices(error)) {
    if (!only || device.name() == *only) survey.devices.push_back(survey_device(device, survey));
  }
  survey.has_rdma_core = error != asio_rdma::error::no_rdma_core;
  return survey;
}

}  // namespace programs
