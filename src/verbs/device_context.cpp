#include "verbs/device_context.hpp"

#include <rdma/rdma_cma.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <map>
#include <mutex>
#include <new>

#include "verbs/cm_id.hpp"
#include "verbs/descriptor_limit.hpp"
#include "verbs/failure.hpp"
#include "verbs/fork_guard.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {
namespace {

/// Listing the devices is slow, so those in use are remembered.
class OpenDevices {
 public:
  // Never destroyed: a background thread may outlive main().
  static OpenDevices& instance() {
    static auto* const devices = new OpenDevices;
    return *devices;
  }

  DeviceContext::Pointer find(const ibv_context* context) {
    const std::lock_guard lock(mutex_);
    const auto found = devices_.find(context);
    return found == devices_.end() ? nullptr : found->second.lock();
  }

  /// Gives the entry that counts, which another thread may have added first.
  DeviceContext::Pointer add(const DeviceContext::Pointer& device) {
    const std::lock_guard lock(mutex_);
    std::erase_if(devices_, [](const auto& entry) { return entry.second.expired(); });
    auto& entry = devices_[device->get()];
    if (auto earlier = entry.lock()) return earlier;
    entry = device;
    return device;
  }

 private:
  std::mutex mutex_;
  std::map<const ibv_context*, std::weak_ptr<const DeviceContext>> devices_;
};

std::size_t count_device_files() {
  std::size_t count = 0;
  std::error_code error;
  for (std::filesystem::directory_iterator file("/dev/infiniband", error), end;
       !error && file != end; file.increment(error)) {
    if (file->path().filename().native().starts_with("uverbs")) ++count;
  }
  return count;
}

DeviceContext::Pointer only(const std::vector<DeviceContext::Pointer>& found) {
  if (found.empty()) throw Failure(error::device_removed, "the device is no longer listed");
  return found.front();
}

}  // namespace

void DeviceContext::Release::operator()(ibv_context** list) const noexcept {
  if (!in_forked_child()) core().rdma_free_devices(list);
}

// librdmacm counts references by list. Holding its whole list would block the removal of every
// other device, so each entry moves to a list of its own.
DeviceContext::List DeviceContext::list_of(ibv_context* context) {
  List list(static_cast<ibv_context**>(std::calloc(2, sizeof(void*))));
  if (!list) throw std::bad_alloc();
  list[0] = context;
  return list;
}

// A listing opens every device, and librdmacm takes one that it cannot open for dead.
DeviceContext::List DeviceContext::list_all(int& count) {
  static std::atomic<std::size_t> opened{0};
  begin_use();
  const std::size_t files = count_device_files();
  const std::size_t unopened = files - std::min<std::size_t>(files, opened);
  require_free_descriptors("rdma_get_devices",
                           std::max(descriptors_for_listing, unopened * descriptors_for_a_device));
  errno = 0;
  List list(core().rdma_get_devices(&count));
  if (!list && errno != ENODEV) fail_call("rdma_get_devices", errno);
  opened = static_cast<std::size_t>(count);
  return list;
}

template <class Predicate>
std::vector<DeviceContext::Pointer> DeviceContext::open_if(Predicate wanted) {
  int count = 0;
  const List list = list_all(count);

  std::vector<Pointer> found;
  for (auto left = static_cast<std::size_t>(count); left-- > 0;) {
    if (!wanted(*list[left])) continue;
    Pointer device = OpenDevices::instance().find(list[left]);
    if (!device) {
      ibv_context* const context = list[left];
      std::copy(&list[left + 1], &list[static_cast<std::size_t>(count--) + 1], &list[left]);
      device = OpenDevices::instance().add(std::make_shared<DeviceContext>(context));
    }
    found.push_back(std::move(device));
  }
  return found;
}

std::vector<DeviceContext::Pointer> DeviceContext::open_all() {
  return open_if([](const ibv_context&) { return true; });
}

DeviceContext::Pointer DeviceContext::find(const CmId& id) {
  return OpenDevices::instance().find(id.device());
}

DeviceContext::Pointer DeviceContext::open(const CmId& id) {
  Pointer device = find(id);
  if (!device) {
    device = only(open_if([&](const ibv_context& listed) { return &listed == id.device(); }));
  }
  return device;
}

void DeviceContext::note_end_of(const CmId& id) noexcept {
  if (id.device() == nullptr || in_forked_child()) return;
  const Pointer device = OpenDevices::instance().find(id.device());
  if (!device) return;
  std::call_once(device->address_noted_, [&] {
    std::memcpy(&device->address_, &id.local_address(), sizeof device->address_);
    device->address_.sin6_port = 0;  // IPv4 has its port at the same place.
  });
}

DeviceContext::Pointer DeviceContext::open(const std::string& name) {
  return only(open_if([&](const ibv_context& listed) { return name == listed.device->name; }));
}

void DeviceContext::open_ahead() {
  int count = 0;
  const List list = list_all(count);
}

void DeviceContext::forget_removed() noexcept { failure_of(open_ahead); }

DeviceContext::DeviceContext(ibv_context* context) : reference_(list_of(context)) {
  check("ibv_query_device", core().ibv_query_device(context, &attributes_));
  first_port_ = query_port(1);
  behaviour_ = behaviour_of(*context->device, attributes_);
}

// librdmacm gives a device a domain of its own with the first id, and frees it only if the last
// reference to go is an id's. So let one be, or that domain would look like a leak.
DeviceContext::~DeviceContext() {
  const Observing nobody(nullptr);  // These calls are no part of a connection.
  placeholder_.reset();
  if (address_.sin6_family == AF_UNSPEC) return;
  error_code ignored;
  capture(ignored, [&] {
    CmId last(std::make_shared<EventChannel>());
    last.bind(reinterpret_cast<const sockaddr&>(address_));
    reference_.reset();
  });
}

std::string DeviceContext::name() const { return get()->device->name; }

bool DeviceContext::is_iwarp() const noexcept {
  return get()->device->transport_type == IBV_TRANSPORT_IWARP;
}

// Processes start at different ones, since most have only one context.
int DeviceContext::next_completion_vector() const noexcept {
  const auto count = static_cast<unsigned>(std::max(get()->num_comp_vectors, 1));
  return static_cast<int>((static_cast<unsigned>(getpid()) + vectors_taken_++) % count);
}

// Soft-iWARP's provider takes a queue that the kernel maps at offset 0x90000 for an invalid one. It
// destroys it, so the next lands there too, and none can ever be made again. An unused queue of
// 1 MiB, made first, covers that offset.
void DeviceContext::prepare_for_queues() const {
  if (!behaviour_.needs_placeholder_queue) return;
  std::call_once(prepared_,
                 [&] { placeholder_.reset(core().ibv_create_cq(get(), 32768, {}, {}, 0)); });
}

ibv_port_attr DeviceContext::query_port(std::uint8_t number) const {
  ibv_port_attr port{};
  // As the inline ibv_query_port does, which would also need a symbol.
  check("ibv_query_port", verbs_get_ctx(get())->query_port(get(), number, &port, sizeof port));
  return port;
}

std::vector<ibv_gid_entry> DeviceContext::query_gids() const {
  std::size_t capacity = 0;
  for (unsigned number = 1; number <= attributes_.phys_port_cnt; ++number) {
    capacity += static_cast<std::size_t>(query_port(static_cast<std::uint8_t>(number)).gid_tbl_len);
  }
  std::vector<ibv_gid_entry> entries(capacity);
  if (entries.empty()) return entries;
  const auto count =
      core()._ibv_query_gid_table(get(), entries.data(), entries.size(), 0, sizeof entries[0]);
  if (count < 0) fail_call("ibv_query_gid_table", static_cast<int>(-count));
  entries.resize(static_cast<std::size_t>(count));
  return entries;
}

}  // namespace asio_rdma::verbs
