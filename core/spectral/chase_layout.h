// Where the reflectors that chase a band to a tridiagonal matrix are kept. Pure.
//
// Sweep s clears column s. Its step j is a reflector on the `width` rows from s + 1 + j·width on.
// The steps 2g and 2g + 1 of all sweeps make up group g, a matrix with 2·width rows. Its column
// s + 1 holds the two reflectors of sweep s, each with τ in place of its leading 1, and zeros where
// there is none. So column c of group g acts on the rows from FirstRow(g) + c on.
#pragma once

#include "core/expression/careful_sums.h"
#include "core/shape.h"

namespace tilewise {

// The groups are dealt to the ranks in turn, and each rank keeps its own side by side.
struct ChaseLayout {
  TILEWISE_EVERYWHERE Index groups() const { return (order + 2 * width - 1) / (2 * width); }
  TILEWISE_EVERYWHERE Index FirstRow(Index group) const { return 2 * width * group; }
  TILEWISE_EVERYWHERE Index Columns(Index group) const { return order - FirstRow(group); }
  TILEWISE_EVERYWHERE int Owner(Index group) const { return static_cast<int>(group % ranks); }
  // The columns of this rank's groups that come before `group`.
  TILEWISE_EVERYWHERE Index ColumnsBefore(Index group) const {
    const Index earlier = (group + ranks - 1 - rank) / ranks;
    return earlier * (Columns(rank) - width * ranks * (earlier - 1));
  }
  Shape LocalShape() const { return {2 * width, ColumnsBefore(groups())}; }

  Index order = 0;
  Index width = 0;
  int ranks = 1;
  int rank = 0;
};

}  // namespace tilewise
