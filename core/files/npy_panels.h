// How the ranks share the reading or writing of a .npy file. Pure.
#pragma once

#include "core/distribution.h"
#include "core/formats/bands.h"
#include "core/plan/planner.h"

namespace tilewise {

// The file goes in panels. Each rank moves one contiguous piece of a panel with a single call, and
// the panel is redistributed on the pool, so calls are large in every layout.
class NpyPanels {
 public:
  NpyPanels(const PoolShape& pool, ScalarType type, Shape shape, Order order);

  // The most elements in one rank's piece.
  static Index PieceLimit(const PoolShape& pool, ScalarType type);

  Index count() const { return panels_.count(); }
  // In the matrix's indices.
  Rect rect(Index panel) const { return panels_[panel]; }
  // The panel as the file stores it: its transpose if the file is row-major.
  Distribution Pieces(Index panel) const;
  // How many elements the file holds before a rank's piece.
  Index Start(Index panel, int rank) const;

 private:
  Grid grid_;
  // A line of the file is too long for one piece, so a panel is one line or a part of one.
  bool splits_lines_;
  Bands panels_;
};

// Books the traffic and memory of moving `matrix` to or from files.
void PlanNpyPanels(Planner& planner, ScalarType type, const Distribution& matrix);

}  // namespace tilewise
