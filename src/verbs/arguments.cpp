#include "verbs/arguments.hpp"

#include <array>
#include <boost/endian/conversion.hpp>
#include <charconv>
#include <initializer_list>
#include <span>
#include <utility>

#include "verbs/failure.hpp"
#include "verbs/rdma_core.hpp"

namespace asio_rdma::verbs {
namespace {

/// Makes "name value, name value".
class ArgumentList {
 public:
  ArgumentList& word(std::string_view text) {
    if (text.empty()) return *this;
    if (!text_.empty()) text_ += ", ";
    text_ += text;
    return *this;
  }

  ArgumentList& number(std::string_view name, std::uint64_t value) {
    return word(std::string(name) + ' ' + std::to_string(value));
  }

  ArgumentList& hex(std::string_view name, std::uint64_t value) {
    std::array<char, 16> digits{};
    char* const end = std::to_chars(digits.data(), digits.data() + digits.size(), value, 16).ptr;
    return word(std::string(name) + " 0x" + std::string(digits.data(), end));
  }

  ArgumentList& flags(unsigned value,
                      std::initializer_list<std::pair<unsigned, std::string_view>> names) {
    std::string set;
    for (const auto& [flag, name] : names) {
      if ((value & flag) != 0) set += (set.empty() ? "" : "|") + std::string(name);
    }
    return word(set);
  }

  ArgumentList& access(unsigned value) {
    return flags(value, {{IBV_ACCESS_LOCAL_WRITE, "LOCAL_WRITE"},
                         {IBV_ACCESS_REMOTE_WRITE, "REMOTE_WRITE"},
                         {IBV_ACCESS_REMOTE_READ, "REMOTE_READ"},
                         {IBV_ACCESS_REMOTE_ATOMIC, "REMOTE_ATOMIC"},
                         {IBV_ACCESS_RELAXED_ORDERING, "RELAXED_ORDERING"}});
  }

  ArgumentList& entries(const ibv_sge* list, int count) {
    if (count == 0) return number("num_sge", 0);
    for (const ibv_sge& entry : std::span(list, static_cast<std::size_t>(count))) {
      number("length", entry.length).hex("lkey", entry.lkey);
    }
    return *this;
  }

  [[nodiscard]] const std::string& text() const noexcept { return text_; }

 private:
  std::string text_;
};

std::string_view name_of_request(ibv_wr_opcode opcode) noexcept {
  constexpr std::array<std::string_view, 7> names{
      "IBV_WR_RDMA_WRITE",          "IBV_WR_RDMA_WRITE_WITH_IMM", "IBV_WR_SEND",
      "IBV_WR_SEND_WITH_IMM",       "IBV_WR_RDMA_READ",           "IBV_WR_ATOMIC_CMP_AND_SWP",
      "IBV_WR_ATOMIC_FETCH_AND_ADD"};
  return opcode < names.size() ? names[opcode] : "another opcode";
}

void add_send(ArgumentList& list, const ibv_send_wr& work, ibv_qp_type type) {
  list.word(name_of_request(work.opcode))
      .flags(work.send_flags, {{IBV_SEND_FENCE, "FENCE"},
                               {IBV_SEND_SIGNALED, "SIGNALED"},
                               {IBV_SEND_SOLICITED, "SOLICITED"},
                               {IBV_SEND_INLINE, "INLINE"}})
      .entries(work.sg_list, work.num_sge);
  if (work.opcode == IBV_WR_SEND_WITH_IMM || work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM) {
    list.hex("imm_data", boost::endian::big_to_native(std::uint32_t{work.imm_data}));
  }
  if (type == IBV_QPT_UD) {
    list.number("remote_qpn", work.wr.ud.remote_qpn).hex("remote_qkey", work.wr.ud.remote_qkey);
  } else if (work.opcode == IBV_WR_ATOMIC_CMP_AND_SWP ||
             work.opcode == IBV_WR_ATOMIC_FETCH_AND_ADD) {
    list.hex("remote_addr", work.wr.atomic.remote_addr).hex("rkey", work.wr.atomic.rkey);
  } else if (work.opcode != IBV_WR_SEND && work.opcode != IBV_WR_SEND_WITH_IMM) {
    list.hex("remote_addr", work.wr.rdma.remote_addr).hex("rkey", work.wr.rdma.rkey);
  }
}

template <class Work, class Add>
void report_chain(CallObserver& observer, std::string_view call, const Work& chain, int result,
                  Add add) noexcept {
  const int saved = errno;
  const int error = result == 0 ? 0 : reason_for(result);
  // Without memory, only the steps are lost.
  failure_of([&] {
    for (const Work* work = &chain; work != nullptr; work = work->next) {
      ArgumentList list;
      add(list.word(work == &chain ? "" : "in the same call").hex("wr_id", work->wr_id), *work);
      observer.on_call(call, {}, error, list.text());
    }
  });
  errno = saved;
}

}  // namespace

std::string_view name_of(ibv_qp_state state) noexcept {
  constexpr std::array<std::string_view, 7> names{"RESET", "INIT", "RTR", "RTS",
                                                  "SQD",   "SQE",  "ERR"};
  return state < names.size() ? names[state] : "UNKNOWN";
}

std::string_view name_of(ibv_wc_opcode opcode) noexcept {
  if (opcode == IBV_WC_RECV) return "IBV_WC_RECV";
  if (opcode == IBV_WC_RECV_RDMA_WITH_IMM) return "IBV_WC_RECV_RDMA_WITH_IMM";
  constexpr std::array<std::string_view, 5> names{"IBV_WC_SEND", "IBV_WC_RDMA_WRITE",
                                                  "IBV_WC_RDMA_READ", "IBV_WC_COMP_SWAP",
                                                  "IBV_WC_FETCH_ADD"};
  return opcode < names.size() ? names[opcode] : "ibv_wc";
}

std::string describe_registration(std::size_t size, unsigned access, const ibv_mr* region) {
  ArgumentList list;
  list.number("length", size).access(access);
  if (region != nullptr) list.hex("lkey", region->lkey).hex("rkey", region->rkey);
  return list.text();
}

std::string describe(const ibv_qp_cap& capacities) {
  return ArgumentList()
      .number("max_send_wr", capacities.max_send_wr)
      .number("max_recv_wr", capacities.max_recv_wr)
      .number("max_send_sge", capacities.max_send_sge)
      .number("max_recv_sge", capacities.max_recv_sge)
      .number("max_inline_data", capacities.max_inline_data)
      .text();
}

std::string describe(const ibv_qp_attr& attributes, int mask) {
  ArgumentList list;
  const auto add = [&](int selector, std::string_view name, std::uint64_t value) {
    if ((mask & selector) != 0) list.number(name, value);
  };
  if ((mask & IBV_QP_STATE) != 0) list.word("to " + std::string(name_of(attributes.qp_state)));
  add(IBV_QP_PORT, "port_num", attributes.port_num);
  add(IBV_QP_PKEY_INDEX, "pkey_index", attributes.pkey_index);
  if ((mask & IBV_QP_ACCESS_FLAGS) != 0) list.access(attributes.qp_access_flags);
  add(IBV_QP_AV, "dlid", attributes.ah_attr.dlid);
  if (attributes.ah_attr.is_global != 0) {
    add(IBV_QP_AV, "sgid_index", attributes.ah_attr.grh.sgid_index);
  }
  add(IBV_QP_PATH_MTU, "path_mtu", 128U << attributes.path_mtu);
  add(IBV_QP_DEST_QPN, "dest_qp_num", attributes.dest_qp_num);
  add(IBV_QP_RQ_PSN, "rq_psn", attributes.rq_psn);
  add(IBV_QP_MAX_DEST_RD_ATOMIC, "max_dest_rd_atomic", attributes.max_dest_rd_atomic);
  add(IBV_QP_MIN_RNR_TIMER, "min_rnr_timer", attributes.min_rnr_timer);
  add(IBV_QP_SQ_PSN, "sq_psn", attributes.sq_psn);
  add(IBV_QP_TIMEOUT, "timeout", attributes.timeout);
  add(IBV_QP_RETRY_CNT, "retry_cnt", attributes.retry_cnt);
  add(IBV_QP_RNR_RETRY, "rnr_retry", attributes.rnr_retry);
  add(IBV_QP_MAX_QP_RD_ATOMIC, "max_rd_atomic", attributes.max_rd_atomic);
  return list.text();
}

std::string describe(const ibv_wc& completion) {
  ArgumentList list;
  list.hex("wr_id", completion.wr_id);
  // The other fields of a failed completion are undefined.
  if (completion.status != IBV_WC_SUCCESS) {
    return list.word(core().ibv_wc_status_str(completion.status)).text();
  }
  if ((completion.opcode & IBV_WC_RECV) != 0) list.number("byte_len", completion.byte_len);
  if ((completion.opcode & IBV_WC_RECV) != 0 && (completion.wc_flags & IBV_WC_WITH_IMM) != 0) {
    list.hex("imm_data", boost::endian::big_to_native(std::uint32_t{completion.imm_data}));
  }
  return list.text();
}

[[gnu::noinline]] void report_posts(CallObserver& observer, const ibv_qp& queue_pair,
                                    const ibv_send_wr& chain, int result) noexcept {
  report_chain(observer, "ibv_post_send", chain, result,
               [&](ArgumentList& list, const ibv_send_wr& work) {
                 add_send(list, work, queue_pair.qp_type);
               });
}

[[gnu::noinline]] void report_posts(CallObserver& observer, std::string_view call,
                                    const ibv_recv_wr& chain, int result) noexcept {
  report_chain(observer, call, chain, result, [](ArgumentList& list, const ibv_recv_wr& work) {
    list.entries(work.sg_list, work.num_sge);
  });
}

}  // namespace asio_rdma::verbs
