// Sends items to the ranks that own them, and brings answers back. Collective.
#pragma once

#include <vector>

#include "absl/status/statusor.h"
#include "worker/linalg/indexing/tiles.h"

namespace tilewise::indexing {

// An item is a row or a column, by `cut`, of `width` elements. Ranks that exchange items give the
// same width. RouteBytes bounds the workspace beside the parcels.
class Route {
 public:
  // A packed matrix for each rank, with the items from that rank in their order.
  using Parcels = std::vector<Scratch>;

  // `owners` is an int64 column with the rank of each of this rank's items.
  static absl::StatusOr<Route> To(Context& ctx, ConstView owners);

  // Returns what the ranks sent to this one.
  absl::StatusOr<Parcels> Deliver(const Strided& items, Cut cut, Index width) const;
  // Room for an answer to each item that arrives. Not collective.
  absl::StatusOr<Parcels> NewAnswers(ScalarType type, Cut cut, Index width) const;
  // Puts the answer to each of this rank's items in its line of `to`.
  absl::Status Return(const Parcels& answers, Cut cut, View to) const;

 private:
  explicit Route(Context& ctx) : ctx_(&ctx) {}

  // The lines of this rank's items for `rank`.
  Chosen ItemsFor(int rank, Cut cut, Index width) const;
  // Room for this rank's items for each other rank.
  absl::StatusOr<Parcels> NewOutgoing(ScalarType type, Cut cut, Index width) const;
  absl::Status Exchange(const Parcels& leaving, const Parcels& arriving) const;

  Context* ctx_;
  Scratch order_;              // of the items, by their owners
  std::vector<Index> starts_;  // of each rank's items in that order, and their end
  std::vector<Index> arriving_;
};

}  // namespace tilewise::indexing
