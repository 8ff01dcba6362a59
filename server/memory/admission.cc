#include "server/memory/admission.h"

#include <algorithm>

#include "absl/strings/str_format.h"

namespace tilewise::server {

absl::Status Admission::Check(int64_t bytes, std::string_view what) const {
  if (Fits(bytes)) return absl::OkStatus();
  return absl::ResourceExhaustedError(
      absl::StrFormat("%s needs %d bytes per rank but %d of %d are free; delete matrices, or use a "
                      "pool with more ranks or memory",
                      what, bytes, std::max<int64_t>(0, limit_ - held_), limit_));
}

Admission::Ticket Admission::Enqueue(int64_t bytes) {
  if (waiting_.empty()) overtaken_ = 0;
  const int64_t ceiling = overtaken_ + limit_ - held_ - bytes;
  waiting_[next_ticket_] = {bytes, ceiling};
  ceilings_.insert(ceiling);
  return next_ticket_++;
}

bool Admission::TryStart(Ticket ticket) {
  const int64_t bytes = waiting_.at(ticket).bytes;
  // With nothing reserved a claim misfits only if a new pool is smaller; its ranks then refuse it.
  if (reserved_ > 0 && reserved_ + bytes > limit_) return false;
  if (ticket != waiting_.begin()->first) {
    if (overtaken_ + bytes > *ceilings_.begin()) return false;
    overtaken_ += bytes;
  }
  Withdraw(ticket);
  reserved_ += bytes;
  return true;
}

void Admission::Withdraw(Ticket ticket) {
  ceilings_.erase(ceilings_.find(waiting_.at(ticket).ceiling));
  waiting_.erase(ticket);
}

}  // namespace tilewise::server
