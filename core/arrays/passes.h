// How element-wise work and reductions are cut up, and bounds on what they cost. Pure.
#pragma once

#include <span>

#include "core/cost/panels.h"
#include "core/distribution.h"

namespace tilewise {

// Puts each element of an operand of this shape wherever it meets an element of `to`.
Distribution BroadcastOver(const Distribution& to, Shape shape);

// The cost of holding a whole operand in the distribution `wanted`.
Cost HoldingCost(const Distribution& operand, const Distribution& wanted);

// Costs that mix types are counted in bytes: elements of this type.
inline constexpr ScalarType kBytes = ScalarType::kBool;

constexpr Cost InBytes(Cost cost, ScalarType type) {
  return {cost.received * SizeOf(type), cost.workspace * SizeOf(type)};
}

struct PassOperand {
  ScalarType type;
  Distribution distribution;
};

// One pass over `to`, with its cost in bytes. The operands of its shape arrive in panels, and the
// others are broadcast.
CopyStrategy ChoosePass(std::span<const PassOperand> operands, const Distribution& to,
                        const DeviceProfile& device);

// Where the operands' elements meet if they are reduced and not stored.
Distribution MeetingPlace(std::span<const PassOperand> operands, Shape shape,
                          const PoolShape& pool);

// The panels of a pass over a matrix. An empty one has none.
Index PanelCount(const CopyStrategy& pass, Shape shape);

// The square that has a diagonal as its main one. Safe for any offset.
Rect DiagonalSquare(Shape shape, Index offset);

// The type of partial results, which the costs below count.
constexpr ScalarType Doubled(ScalarType type) {
  return IsFloating(type) ? Promote(type, ScalarType::kFloat64) : ScalarType::kInt64;
}

// The slices of each line that a rank reduces side by side. `adjacent` says that a line's terms are
// neighbours in memory.
Index Slices(Index lines, Index length, bool adjacent, const DeviceProfile& device);

// Of reducing a whole matrix to one number.
Cost TotalCost(const Distribution& a, const DeviceProfile& device);

// The rows of `a` for which the ranks exchange their results at one time.
Index GatheredRows(const Distribution& a);

// Of bringing one element for each row of `a`, from each of the row's holders, to the column `to`.
Cost GatherCost(const Distribution& a, const Distribution& to);

// Of reducing each row of `a` into the column `to`.
Cost RowReductionCost(const Distribution& a, const Distribution& to, const DeviceProfile& device);

}  // namespace tilewise
