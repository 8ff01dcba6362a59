#include "core/files/npy_panels.h"

#include <algorithm>

#include "core/wire.h"

namespace tilewise {
namespace {

Index PanelLimit(Index piece, int ranks, Index line) {
  if (line > piece) return std::min(line, piece * ranks);
  return (piece - piece % std::max<Index>(1, line)) * ranks;
}

}  // namespace

NpyPanels::NpyPanels(const PoolShape& pool, ScalarType type, Shape shape, Order order)
    : grid_(pool.grid),
      splits_lines_(StoredShape(shape, order).rows > PieceLimit(pool, type)),
      panels_(shape, order,
              PanelLimit(PieceLimit(pool, type), grid_.ranks(), StoredShape(shape, order).rows)) {}

Index NpyPanels::PieceLimit(const PoolShape& pool, ScalarType type) {
  // One rank may own all of a panel, so pieces shrink as the pool grows.
  return std::clamp((16 << 20) / pool.grid.ranks(), 1 << 20, 4 << 20) / SizeOf(type);
}

Distribution NpyPanels::Pieces(Index panel) const {
  const Shape stored = StoredShape(rect(panel).shape(), panels_.order());
  const auto axis = [&](Index size, bool split) {
    return split ? Axis{size, CeilDiv(size, grid_.ranks()), Spread::kWorld, grid_}
                 : Axis{size, size, Spread::kNone, grid_};
  };
  return {axis(stored.rows, splits_lines_), axis(stored.cols, !splits_lines_)};
}

Index NpyPanels::Start(Index panel, int rank) const {
  return panels_.Start(panel) + rank * Pieces(panel).LocalShape(0).elements();
}

void PlanNpyPanels(Planner& planner, ScalarType type, const Distribution& matrix) {
  const int ranks = planner.pool().grid.ranks();
  const Index owned = matrix.MaxLocalShape().elements();
  const Index piece =
      std::min(NpyPanels::PieceLimit(planner.pool(), type), matrix.shape().elements());
  planner.SetAlgorithm("parallel-io", matrix, 0);
  planner.RequireAllRanks();
  // A rank holds what it has of a panel, on either side, once packed and once in order.
  planner.AddPhase(type, {.received = owned - owned / ranks,
                          .workspace = 2 * (piece + std::min(piece * ranks, owned))});
  planner.AddHeldBytes(piece * SizeOf(type));
  if (planner.pool().device.own_memory) planner.AddHostBytes(piece * SizeOf(type));
}

}  // namespace tilewise
