// Turns the picks of Take and Put into each rank's local positions, tile by tile. Collective.
#pragma once

#include <optional>

#include "core/indexing/picks.h"
#include "worker/linalg/indexing/route.h"

namespace tilewise::indexing {

// The indices of the picks that have a list, each as a column.
struct Lists {
  Operand rows;
  Operand cols;
};

// The first index that lies outside the shape is an agreed error.
absl::Status CheckIndices(Context& ctx, Shape shape, const Picks& picks, const Lists& lists);

// Its arguments outlive it.
class Selector {
 public:
  // `a` is the distribution of the indexed matrix.
  Selector(Context& ctx, const Distribution& a, const Picks& picks, const Lists& lists,
           const Schedule& schedule)
      : ctx_(ctx), a_(a), picks_(picks), lists_(lists), schedule_(schedule) {}

  // While `visit` runs, the functions below describe its tile.
  absl::Status ForEachTile(absl::FunctionRef<absl::Status(Rect)> visit);

  // If nothing is routed: this rank's part of the tile, within its part of the indexed matrix.
  const Chosen& mine() const { return mine_; }
  // Otherwise: the way of this rank's lines, and the elements here that `rank` has asked for.
  const Route& route() const { return *route_; }
  Chosen AskedBy(int rank) const;

 private:
  // This rank's share of the picks from `first` on, which are dealt as the rows of `where`.
  absl::StatusOr<Selection> Select(const Pick& pick, const Operand& list, const Axis& indexed,
                                   const Distribution& where, Index first, Scratch& storage);
  absl::Status SendRequests();

  Context& ctx_;
  const Distribution& a_;
  const Picks& picks_;
  const Lists& lists_;
  const Schedule& schedule_;
  Chosen mine_;
  std::optional<Route> route_;
  Route::Parcels requests_;  // local indices: one column, or two for points
};

}  // namespace tilewise::indexing
