#include "seam/library/events.hpp"

#include <map>
#include <mutex>

#include "seam/library/original.hpp"
#include "seam/library/personality.hpp"
#include "seam/library/queues.hpp"

namespace seam {
namespace {

/// Only the kernel can make a channel readable. So a second id resolves an address, and its event
/// is made into the one that is wanted.
struct Messenger {
  rdma_cm_id* target;
  Answer answer;
};

/// A request as Soft-iWARP reported it.
struct Request {
  std::uint8_t initiator_depth;
  std::uint8_t responder_resources;
  std::optional<Mailbox::Address> mailbox;
};

std::mutex mutex;
auto& messengers = *new std::map<rdma_cm_id*, Messenger>;
auto& requests = *new std::map<const rdma_cm_id*, Request>;

bool deliver_answer(rdma_cm_event& event) {
  const std::lock_guard lock(mutex);
  const auto found = messengers.find(event.id);
  if (found == messengers.end()) return false;
  event.id = found->second.target;
  event.event = static_cast<rdma_cm_event_type>(found->second.answer.event);
  event.status = found->second.answer.status;
  return true;
}

std::optional<Mailbox::Address> take_mailbox(rdma_conn_param& parameters) {
  std::string_view data(static_cast<const char*>(parameters.private_data),
                        parameters.private_data_len);
  const std::optional<Mailbox::Address> address = Mailbox::take_address(data);
  parameters.private_data_len = static_cast<std::uint8_t>(data.size());
  if (data.empty()) parameters.private_data = nullptr;
  return address;
}

void introduce(const rdma_cm_id& id, const std::optional<Mailbox::Address>& peer) {
  if (!peer || id.qp == nullptr) return;
  with_mailbox(*id.qp, [&](Mailbox& mailbox) { mailbox.set_peer(*peer); });
}

void rewrite_iwarp(const Personality& personality, rdma_cm_event& event) {
  using Depths = Personality::ReadDepths;
  rdma_conn_param& parameters = event.param.conn;
  if (event.event == RDMA_CM_EVENT_REJECTED && event.status == -ECONNRESET) {
    event.status = personality.rejected;
  } else if (event.event == RDMA_CM_EVENT_ESTABLISHED) {
    introduce(*event.id, take_mailbox(parameters));
    if (personality.read_depths != Depths::never_sent) return;
    parameters.initiator_depth = parameters.responder_resources = 0;
  } else if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST) {
    const std::lock_guard lock(mutex);
    requests[event.id] = {parameters.initiator_depth, parameters.responder_resources,
                          take_mailbox(parameters)};
    if (personality.read_depths == Depths::negotiated) return;
    // These drivers report their own limit. irdma fills in only one of the two fields.
    parameters.initiator_depth = static_cast<std::uint8_t>(personality.limits.read_depth);
    parameters.responder_resources =
        personality.read_depths == Depths::never_sent ? parameters.initiator_depth : 0;
  }
}

std::optional<Request> request_of(const rdma_cm_id& id) {
  const std::lock_guard lock(mutex);
  const auto found = requests.find(&id);
  return found == requests.end() ? std::nullopt : std::optional(found->second);
}

}  // namespace

void raise_event(rdma_cm_id& id, const Answer& answer) {
  const std::lock_guard lock(mutex);
  rdma_cm_id* messenger = nullptr;
  require(ORIGINAL(rdma_create_id)(id.channel, &messenger, nullptr, RDMA_PS_TCP) == 0 &&
              ORIGINAL(rdma_resolve_addr)(messenger, nullptr, rdma_get_local_addr(&id), 2000) == 0,
          "the seam could not raise an event");
  messengers[messenger] = {&id, answer};
}

void rewrite(rdma_cm_event& event) {
  if (deliver_answer(event) || event.id->verbs == nullptr) return;
  if (event.event == RDMA_CM_EVENT_DISCONNECTED && settings().disconnect_status != 0) {
    event.status = settings().disconnect_status;
  }
  if (event.event == RDMA_CM_EVENT_CONNECT_REQUEST && settings().foreign_path &&
      event.id->route.num_paths > 0) {
    event.id->route.path_rec->dgid.raw[15] ^= 0x80;
  }
  const Personality& personality = personality_of(*event.id->verbs);
  if (personality.iwarp) rewrite_iwarp(personality, event);
}

Parameters::Parameters(rdma_cm_id& id, const rdma_conn_param* wanted) {
  if (wanted != nullptr) passed_ = *wanted;
  const Personality& personality = personality_of(*id.verbs);
  if (!personality.iwarp || id.qp == nullptr) return;
  if (!passed_) passed_ = default_parameters();

  if (const std::optional<Request> request = request_of(id)) {
    introduce(id, request->mailbox);
    // kernel hw/irdma/cm.c: irdma_accept never looks at the program's read depths.
    if (personality.read_depths == Personality::ReadDepths::halved_request) {
      passed_->initiator_depth = request->initiator_depth;
      passed_->responder_resources = request->responder_resources;
    }
  }
  with_mailbox(*id.qp, [&](const Mailbox& mailbox) {
    private_data_ = mailbox.announce(
        {static_cast<const char*>(passed_->private_data), passed_->private_data_len});
    passed_->private_data = private_data_.data();
    passed_->private_data_len = static_cast<std::uint8_t>(private_data_.size());
  });
}

void forget_events_of(const rdma_cm_id& id) {
  rdma_cm_id* messenger = nullptr;
  {
    const std::lock_guard lock(mutex);
    requests.erase(&id);
    for (const auto& [each, errand] : messengers) {
      if (errand.target == &id) messenger = each;
    }
  }
  if (messenger == nullptr) return;
  // Still listed meanwhile, since this waits for an event that has just been fetched.
  ORIGINAL(rdma_destroy_id)(messenger);
  const std::lock_guard lock(mutex);
  std::erase_if(messengers, [&](const auto& entry) { return entry.second.target == &id; });
}

}  // namespace seam
