#include "core/householder/reflectors_plan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "core/householder/blocking.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

// Brings all of an operand to every rank, unless it is already there as it is.
void AddReplication(const v1::Operand& message, const PlannedOperand& operand, Planner& planner) {
  const Distribution whole = planner.pool().Distribute(operand.shape(), Layout::kReplicated);
  if (FromProto(message.op()) == Op::kNone && Aligned(operand.distribution, whole)) return;
  planner.AddHeldBytes(operand.shape().elements() * SizeOf(operand.type));
  planner.AddPhase(operand.type, CopyCost(operand.distribution, whole));
}

// Of bringing panels of reflectors to ranks that hold so many of their rows: two triangles, and
// unless a panel is used where it lies, up to three copies of it beside its packed pieces.
Cost PanelsCost(const Distribution& vectors, Index rows, Index width, bool aligned, Op stored) {
  const Index copies =
      aligned ? (stored == Op::kNone ? 0 : 1) : (vectors.cols.size > width ? 3 : 2);
  const Index packed = aligned ? 0 : LargestPanel(vectors, Cut::kCols, width);
  return {aligned || HeldWhole(vectors) ? 0 : rows * vectors.cols.size,
          width * (2 * width + copies * rows) + packed};
}

// Of applying k reflectors to the rows of `c`: four chunks of Vᴴ·C, and V·Tᴴ where that is smaller.
Cost UpdateCost(const PoolShape& pool, const Distribution& c, Index k, Index width) {
  const bool summed = c.rows.parts() > 1;
  const auto [rows, count] = c.MaxLocalShape();
  const Index chunk = std::min(count, UpdateChunk(pool, width, summed) + 1);
  return {summed ? 2 * k * count : 0, width * (4 * chunk + std::min(count, rows))};
}

// The most rows that a rank has of any panel, once SharedRows has dealt them.
Index MostSharedRows(const Distribution& matrix, Index width) {
  return SharedRows(matrix.Sub({0, 0, matrix.rows.size, width})).MaxLocalSize();
}

}  // namespace

// A few squares of a panel and of a leaf, TSQR's tree, and the update. Unless A's rows are dealt to
// all ranks, each panel also travels out and back.
Cost QrCost(const PoolShape& pool, const Distribution& a) {
  const auto [width, k] = BlockFactorsShape(pool, std::min(a.rows.size, a.cols.size));
  if (k == 0) return {};
  const Index ranks = a.grid().ranks();
  const Index rows = MostSharedRows(a, width);
  const Index leaf = std::min(width, LeafWidth(pool, ScalarType::kFloat64));
  const Cost in_place =
      UpdateCost(pool, a, k, width) +
      Cost{HeldWhole(a) ? 0 : 8 * k * width,
           5 * width * width +
               leaf * leaf * (15 + ranks + 2 * (rows + ranks * leaf) / kTsqrTileRows)};
  if (a.rows.parts() == ranks) return in_place;
  return in_place +
         Holding(2 * rows * width, {PanelsCost(a.Sub({0, 0, a.rows.size, k}), a.rows.MaxLocalSize(),
                                               width, false, Op::kNone)});
}

Cost ApplyQCost(const PoolShape& pool, const Distribution& vectors, Side side,
                const Distribution& c, Op stored) {
  const auto [width, k] = BlockFactorsShape(pool, vectors.cols.size);
  if (k == 0 || c.shape().empty()) return {};
  const Distribution facing = side == Side::kLeft ? c : c.Transposed();
  const bool aligned = Aligned(vectors, {facing.rows, vectors.cols.Replicated()});
  return PanelsCost(vectors, facing.rows.MaxLocalSize(), width, aligned, stored) +
         UpdateCost(pool, facing, k, width);
}

Cost ProbeByQCost(const PoolShape& pool, const PlannedReflectors& q) {
  const Cost cost = ApplyQCost(pool, q.vectors, Side::kLeft, ColumnBeside(q.vectors), q.stored);
  const auto doubles = [&](Index count) { return CeilDiv(count * SizeOf(q.type), sizeof(double)); };
  return {doubles(cost.received), doubles(cost.workspace)};
}

absl::StatusOr<PlannedReflectors> PlanReflectors(const v1::Reflectors& q, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand vectors,
                   planner.OperandOfSameType("the reflector matrix", q.vectors()));
  ASSIGN_OR_RETURN(const PlannedOperand tau, planner.OperandOfSameType("tau", q.tau()));
  const auto [m, n] = vectors.shape();
  const Index k = tau.shape().rows;
  if (tau.shape().cols != 1 || k > std::min(m, n)) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the reflectors are ", ToString(vectors.shape()), " but tau is ", ToString(tau.shape()),
        "; tau must be one column of at most ", std::min(m, n), " values"));
  }
  const PlannedReflectors planned{vectors.type, vectors.distribution.Sub({0, 0, m, k}),
                                  FromProto(q.vectors().op())};
  const Shape blocking = BlockFactorsShape(planner.pool(), k);
  AddReplication(q.tau(), tau, planner);
  if (!q.has_block_factors()) {
    planner.AddHeldBytes(blocking.elements() * SizeOf(vectors.type));
    const Distribution& v = planned.vectors;
    const Index width = blocking.rows;
    const bool aligned = v.cols.parts() == 1;
    const Index rows = aligned ? v.rows.MaxLocalSize() : MostSharedRows(v, width);
    planner.AddPhase(vectors.type,
                     PanelsCost(v, rows, width, aligned, planned.stored) +
                         Cost{HeldWhole(v) ? 0 : 2 * k * width, k + 3 * width * width});
    planner.AddFlops(vectors.type,
                     static_cast<double>(blocking.elements()) * static_cast<double>(2 * m - k) / 2);
    return planned;
  }
  ASSIGN_OR_RETURN(const PlannedOperand factors,
                   planner.OperandOfSameType("block_factors", q.block_factors()));
  if (factors.shape() != blocking) {
    return absl::InvalidArgumentError(absl::StrCat(
        "block_factors is ", ToString(factors.shape()), " but those of ", k,
        " reflectors on this pool are ", ToString(blocking), "; leave it out, or build it again"));
  }
  AddReplication(q.block_factors(), factors, planner);
  planner.AddPhase(vectors.type, {0, k + 96});  // their diagonals, and the norm of one reflector
  return planned;
}

}  // namespace tilewise
