#include "seam/library/mailbox.hpp"

#include <cstring>

#include "seam/library/original.hpp"

namespace seam {
namespace {

constexpr std::size_t most_private_data = 251;

std::size_t place_of(std::uint32_t message, std::size_t notes) { return 1 + message % (notes - 1); }

std::uint32_t size_of(const ibv_send_wr& work) {
  std::uint32_t size = 0;
  for (int index = 0; index < work.num_sge; ++index) size += work.sg_list[index].length;
  return size;
}

}  // namespace

Mailbox::Mailbox(ibv_pd& domain, std::size_t receive_depth)
    : notes_(receive_depth + 2),
      region_(ORIGINAL(ibv_reg_mr_iova2)(
          &domain, notes_.data(), notes_.size() * sizeof(Note),
          reinterpret_cast<std::uintptr_t>(notes_.data()),
          IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_WRITE)) {
  require(region_ != nullptr, "an iWARP personality needs more locked memory (ulimit -l)");
}

Mailbox::~Mailbox() { ORIGINAL(ibv_dereg_mr)(region_); }

std::string Mailbox::announce(std::string_view private_data) const {
  const Address own{.first_note = reinterpret_cast<std::uintptr_t>(notes_.data()),
                    .key = region_->rkey,
                    .notes = static_cast<std::uint32_t>(notes_.size())};
  std::string longer(private_data);
  if (longer.size() + sizeof own <= most_private_data) {
    longer.append(reinterpret_cast<const char*>(&own), sizeof own);
  }
  return longer;
}

std::optional<Mailbox::Address> Mailbox::take_address(std::string_view& private_data) {
  Address found;
  if (private_data.size() < sizeof found) return std::nullopt;
  std::memcpy(&found, &private_data[private_data.size() - sizeof found], sizeof found);
  if (found.magic != Address().magic || found.notes < 2) return std::nullopt;
  private_data.remove_suffix(sizeof found);
  return found;
}

std::vector<ibv_send_wr> Mailbox::translate(const ibv_send_wr& work) {
  std::vector<ibv_send_wr> works{work};
  if (work.opcode == IBV_WR_RDMA_READ && size_of(work) == 0) {
    // Soft-iWARP reads an entry for every READ.
    entry_ = {reinterpret_cast<std::uintptr_t>(notes_.data()), peer_ ? 1U : 0U, region_->lkey};
    works[0].sg_list = &entry_;
    works[0].num_sge = 1;
    if (peer_) works[0].wr.rdma = {peer_->first_note, peer_->key};
    return works;
  }
  const bool is_write = work.opcode == IBV_WR_RDMA_WRITE_WITH_IMM;
  const bool has_immediate = is_write || work.opcode == IBV_WR_SEND_WITH_IMM;
  if (has_immediate || work.opcode == IBV_WR_SEND) ++sent_;
  if (!has_immediate) return works;
  require(peer_.has_value(), "immediate data on iWARP needs a personality at both ends");

  outgoing_ = {sent_, work.imm_data, size_of(work), is_write};
  entry_ = {reinterpret_cast<std::uintptr_t>(&outgoing_), sizeof outgoing_, 0};
  ibv_send_wr note{};
  note.opcode = IBV_WR_RDMA_WRITE;
  note.send_flags = IBV_SEND_INLINE;
  note.sg_list = &entry_;
  note.num_sge = 1;
  note.wr.rdma = {peer_->first_note + place_of(sent_, peer_->notes) * sizeof(Note), peer_->key};

  ibv_send_wr message = work;
  message.opcode = IBV_WR_SEND;
  if (!is_write) return {note, message};
  message.num_sge = 0;
  message.send_flags &= ~unsigned{IBV_SEND_INLINE};
  works[0].opcode = IBV_WR_RDMA_WRITE;
  works[0].wr_id = 0;
  return {works[0], note, message};
}

void Mailbox::amend(ibv_wc& arrival) {
  const Note& note = notes_[place_of(++received_, notes_.size())];
  if (note.message != received_) return;
  arrival.wc_flags |= IBV_WC_WITH_IMM;
  arrival.imm_data = note.immediate;
  if (note.is_write == 0) return;
  arrival.opcode = IBV_WC_RECV_RDMA_WITH_IMM;
  arrival.byte_len = note.written_size;
}

}  // namespace seam
