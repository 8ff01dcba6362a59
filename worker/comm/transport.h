// The interface that a communication library implements for Communicator.
#pragma once

#include <span>
#include <string>

#include "worker/comm/communicator.h"

namespace tilewise {

inline int SizeOf(Group group, Grid grid) {
  return group == Group::kWorld ? grid.ranks() : group == Group::kRow ? grid.cols : grid.rows;
}

inline int RankIn(Group group, Grid grid, int rank) {
  return group == Group::kWorld ? rank : group == Group::kRow ? grid.ColOf(rank) : grid.RowOf(rank);
}

// Equal for the ranks that are in one group.
inline int ColorOf(Group group, Grid grid, int rank) {
  return group == Group::kWorld ? 0 : group == Group::kRow ? grid.RowOf(rank) : grid.ColOf(rank);
}

// Communicator's operations, less the trivial cases: a group has several ranks, `reals` is one
// column of a real type and is not empty, and a message has some bytes and goes to another rank.
class Transport {
 public:
  virtual ~Transport() = default;

  virtual Request Broadcast(Group group, int root, View reals) = 0;
  virtual Request Reduce(Group group, int root, View reals) = 0;
  virtual Request AllReduce(Group group, View reals, Reduction reduction) = 0;
  virtual Request Exchange(std::span<const Send> sends, std::span<const Receive> receives) = 0;

  // The rest is for a library that works in the background, and may be called from any thread.
  // The first error, after which queued operations may never end.
  virtual absl::Status AsyncError() { return absl::OkStatus(); }
  // Ends the queued operations, whose results are then undefined, and fails all later ones.
  virtual void Abort() {}
  // Such as "2.27.7".
  virtual std::string Version() const { return ""; }
};

class Device;

// Runs every operation once, since libraries connect at first use. All ranks call it together.
absl::Status Warm(Transport& transport, Device& device, Grid grid, int rank);

}  // namespace tilewise
