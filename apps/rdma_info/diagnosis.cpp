#include "rdma_info/diagnosis.hpp"

#include <algorithm>

#include "common/addresses.hpp"
#include "rdma_info/words.hpp"

namespace programs {
namespace {

using Findings = std::vector<Finding>;

/// What one connection with the default options may pin.
constexpr std::uint64_t least_locked_memory = 512 * kibibyte;

Finding no_device() {
  return {"no_device", "this machine has no RDMA device",
          "load the adapter's driver. Without an adapter, add Soft-RoCE as root with 'modprobe "
          "rdma_rxe && rdma link add rxe0 type rxe netdev INTERFACE', or run your command in a "
          "guest with asio_rdma's 'scripts/with-rdma COMMAND'"};
}

Finding no_rdma_core() {
  return {"no_rdma_core", "librdmacm and libibverbs of rdma-core 35 or later cannot be loaded",
          "install librdmacm1, libibverbs1 and ibverbs-providers (Debian, Ubuntu), or librdmacm "
          "and libibverbs (Fedora, RHEL)"};
}

Finding module_not_loaded(const std::string& name, const std::string& consequence) {
  return {"module_not_loaded", "the kernel module " + name + " is not loaded, so " + consequence,
          "run 'modprobe " + name + "' as root, and list it in /etc/modules-load.d/rdma.conf"};
}

Finding unusable_file(const DeviceFile& file) {
  const std::string problem = "cannot open " + file.path + ": " + file.error.message();
  if (file.error == std::errc::permission_denied) {
    return {"no_permission", problem,
            "run 'chmod a+rw " + file.path +
                "' as root, or join the file's group; rdma-core's udev rules keep it open to all"};
  }
  return {"no_device_file", problem,
          "give a container the files with '--device /dev/infiniband'; on a host, run 'udevadm "
          "trigger' as root"};
}

Finding unopened_device(const KernelDevice& device) {
  if (!device.file) return module_not_loaded("ib_uverbs", "programs cannot open " + device.name);
  if (device.file->error) return unusable_file(*device.file);
  return {"no_provider", "the kernel has " + device.name + ", but libibverbs cannot open it",
          "install its provider library, which on Debian is in ibverbs-providers"};
}

/// For a command that the user is to run.
std::string interface_or_placeholder(const asio_rdma::Port& port) {
  const std::string name = interface_of(port);
  return name.empty() ? "INTERFACE" : name;
}

Finding inactive_port(const std::string& device, const asio_rdma::Port& port, bool blocks) {
  return {"port_down",
          "port " + std::to_string(port.number) + " of " + device + " is " +
              std::string(to_string(port.state)),
          port.transport == asio_rdma::Transport::infiniband
              ? "check the cable, and that a subnet manager such as opensm runs on the fabric"
              : "run 'ip link set " + interface_or_placeholder(port) +
                    " up' as root, and check the cable",
          blocks};
}

Finding no_address(const std::string& device, const asio_rdma::Port& port) {
  const bool infiniband = port.transport == asio_rdma::Transport::infiniband;
  return {"no_address", device + " has no IP address, or only a link-local one",
          std::string("run '") + (infiniband ? "modprobe ib_ipoib && " : "") +
              "ip address add ADDRESS/PREFIX dev " + interface_or_placeholder(port) + "' as root"};
}

Finding other_namespace(const std::string& device) {
  return {"other_namespace", "the interface of " + device + " is in another network namespace",
          "run in that namespace, as a container does with '--network host', or give this one a "
          "macvlan or a virtual function of that interface"};
}

Finding low_locked_memory(const std::string& device, std::uint64_t limit) {
  const bool blocks = limit < least_locked_memory;
  return {"locked_memory_limit",
          "the locked-memory limit is " + format_size(limit) +
              (blocks ? ", and one connection on " + device + " needs up to " +
                            format_size(least_locked_memory)
                      : ", which is too low for large buffers or many connections on " + device),
          "raise it with 'ulimit -l unlimited', memlock in /etc/security/limits.conf, "
          "LimitMEMLOCK=infinity in a systemd unit, or '--ulimit memlock=-1' for a container",
          blocks};
}

bool is_active(const asio_rdma::Port& port) { return port.state == asio_rdma::PortState::active; }

Findings examine_device(const OpenDevice& facts, const Survey& survey) {
  const std::string& name = facts.device.name();
  if (!facts.failure.empty()) {
    return {{"device_failure", "cannot query " + name + ": " + facts.failure,
             "see the kernel's log, with 'dmesg'"}};
  }
  if (facts.device.transport() == asio_rdma::Transport::unsupported) {
    return {{"not_supported", name + " is not supported, since it has no reliable connections",
             "use an InfiniBand, RoCE or iWARP adapter"}};
  }
  Findings findings;
  const auto active = std::ranges::find_if(facts.ports, is_active);
  const bool all_down = active == facts.ports.end();
  for (const asio_rdma::Port& port : facts.ports) {
    if (!is_active(port)) findings.push_back(inactive_port(name, port, all_down));
  }
  // Without rdma_cm, or on a port that is down, the addresses cannot be known.
  if (!all_down && survey.has_connection_manager() &&
      std::ranges::all_of(facts.addresses, is_link_local)) {
    findings.push_back(active->is_in_other_namespace ? other_namespace(name)
                                                     : no_address(name, *active));
  }
  if (facts.short_of_locked_memory) {
    findings.push_back(low_locked_memory(name, *survey.locked_memory_limit));
  }
  return findings;
}

Findings examine_kernel(const Survey& survey) {
  Findings findings;
  if (!survey.has_rdma_core) findings.push_back(no_rdma_core());
  if (survey.kernel_devices.empty() && survey.devices.empty()) findings.push_back(no_device());
  for (const KernelDevice& device : survey.kernel_devices) {
    const auto is_same = [&](const OpenDevice& open) { return open.device.name() == device.name; };
    if (survey.has_rdma_core && std::ranges::none_of(survey.devices, is_same))
      findings.push_back(unopened_device(device));
  }
  if (!survey.connection_manager) {
    findings.push_back(module_not_loaded("rdma_ucm", "programs cannot connect by IP address"));
  } else if (survey.connection_manager->error) {
    findings.push_back(unusable_file(*survey.connection_manager));
  }
  return findings;
}

}  // namespace

Diagnosis diagnose(const Survey& survey) {
  Diagnosis diagnosis{.findings = examine_kernel(survey), .usable_devices = {}};
  for (const OpenDevice& facts : survey.devices) {
    const Findings findings = examine_device(facts, survey);
    if (survey.has_connection_manager() && std::ranges::none_of(findings, &Finding::blocks)) {
      diagnosis.usable_devices.push_back(facts.device.name());
    }
    diagnosis.findings.insert(diagnosis.findings.end(), findings.begin(), findings.end());
  }
  return diagnosis;
}

}  // namespace programs
