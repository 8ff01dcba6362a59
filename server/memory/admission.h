// Decides what work the service has space for, and when. Space is the ranks' memory or, with a
// store that matrices can spill to, unlimited.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string_view>

#include "absl/status/status.h"

namespace tilewise::server {

// Keeps two sums of bytes per rank. *Held* is what clients' matrices will occupy once all accepted
// work has ended; a claim that does not fit beside it is refused. *Reserved* is what is in use now;
// an accepted claim waits until it fits beside that. Not thread-safe.
//
// Every accepted claim fits if claims start in order. One may overtake older ones only within the
// room that they leave, so none waits for ever.
class Admission {
 public:
  using Ticket = uint64_t;
  static constexpr int64_t kUnlimited = int64_t{1} << 62;

  void set_limit(int64_t bytes) { limit_ = bytes; }
  int64_t held() const { return held_; }
  int64_t reserved() const { return reserved_; }

  int64_t free() const { return limit_ - held_; }
  bool Fits(int64_t bytes) const { return bytes <= free(); }
  // RESOURCE_EXHAUSTED unless the bytes fit. `what` is the subject of the message.
  absl::Status Check(int64_t bytes, std::string_view what) const;

  // Queues a claim that fits. Call it before holding the claim's own matrices.
  Ticket Enqueue(int64_t bytes);
  // Reserves the claim's bytes and retires its ticket, if it can start now.
  bool TryStart(Ticket ticket);
  void Withdraw(Ticket ticket);
  void Release(int64_t bytes) { reserved_ -= bytes; }

  void Hold(int64_t bytes) { held_ += bytes; }
  void Unhold(int64_t bytes) { held_ -= bytes; }

 private:
  struct Claim {
    int64_t bytes = 0;
    int64_t ceiling = 0;  // it still fits while `overtaken_` stays at or below this
  };

  int64_t limit_ = 0;
  int64_t held_ = 0;
  int64_t reserved_ = 0;
  int64_t overtaken_ = 0;  // the bytes of claims that started out of turn
  Ticket next_ticket_ = 1;
  std::map<Ticket, Claim> waiting_;
  std::multiset<int64_t> ceilings_;
};

}  // namespace tilewise::server
