#include "verbs/event_channel.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "verbs/cm_id.hpp"
#include "verbs/descriptor.hpp"
#include "verbs/descriptor_limit.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {

std::string_view name_of(rdma_cm_event_type type) noexcept { return core().rdma_event_str(type); }

Failure no_usable_device(const std::string& figures, int system_number) {
  std::error_code ignored;
  const std::filesystem::directory_iterator device("/sys/class/infiniband", ignored);
  if (device == std::filesystem::directory_iterator())
    return {error::no_device, figures, system_number};

  std::string cause;
  if (!std::filesystem::exists("/sys/class/misc/rdma_cm", ignored)) {
    cause = "the module rdma_ucm is not loaded";
  } else if (const int file = open("/dev/infiniband/rdma_cm", O_RDWR | O_CLOEXEC); file >= 0) {
    close(file);
    cause = "libibverbs cannot open it, for a reason that rdma_info tells";
  } else if (errno == EACCES) {
    cause = "this user may not open /dev/infiniband/rdma_cm";
  } else {
    cause =
        "/dev/infiniband/rdma_cm is missing or barred, as in a container without '--device "
        "/dev/infiniband'";
  }
  return {error::no_device,
          figures + "; the kernel has " + device->path().filename().string() + ", but " + cause,
          system_number};
}

EventChannel::EventChannel() {
  begin_use();
  const ObservedCall call("rdma_create_event_channel");
  channel_.reset(core().rdma_create_event_channel());
  call.end(channel_ ? 0 : errno);
  if (!channel_) {
    const int number = true_reason(errno);
    if (number == ENODEV || number == ENOENT || number == ENOSYS || number == EPERM ||
        number == EACCES) {
      throw no_usable_device(
          "rdma_create_event_channel failed (" + system_code(number).message() + ")", number);
    }
    fail_call("rdma_create_event_channel", number);
  }
  make_non_blocking(channel_->fd);
}

std::optional<CmEvent> EventChannel::next_event() {
  refuse_in_forked_child();
  const auto paused = pause();
  rdma_cm_event* fetched = nullptr;
  errno = 0;
  const int result = core().rdma_get_cm_event(get(), &fetched);
  const int number = errno;
  if (result != 0) {
    if (number == EAGAIN || number == EINTR) return std::nullopt;
    fail_call("rdma_get_cm_event", number);
  }
  const std::unique_ptr<rdma_cm_event, DestroyWith<&RdmaCore::rdma_ack_cm_event>> original(fetched);

  CmEvent event;
  event.type = original->event;
  // When librdmacm's own follow-up to an event fails, the status is -1 and the reason is in errno.
  event.status = original->status == -1 && number != 0 ? -true_reason(number) : original->status;
  // A request's new id starts out with its listener's context.
  event.serial = CmId::serial_of(*original->id);

  const rdma_conn_param& parameters = original->param.conn;
  if (parameters.private_data != nullptr) {
    event.private_data.assign(static_cast<const char*>(parameters.private_data),
                              parameters.private_data_len);
  }
  if (original->id->ps == RDMA_PS_UDP) {
    event.path = original->param.ud.ah_attr;
    event.queue_pair_number = original->param.ud.qp_num;
    event.queue_key = original->param.ud.qkey;
  } else {
    event.responder_resources = parameters.responder_resources;
    event.initiator_depth = parameters.initiator_depth;
  }

  if (event.type == RDMA_CM_EVENT_DEVICE_REMOVAL) removed_device_ = original->id->verbs;
  if (event.type == RDMA_CM_EVENT_CONNECT_REQUEST) {
    event.request = std::make_shared<CmId>(shared_from_this(), original->id);
  }
  return event;
}

}  // namespace asio_rdma::verbs
