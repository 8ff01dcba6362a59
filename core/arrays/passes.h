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

// One pass over `to`. The operands of its shape arrive in panels, and the others are broadcast.
CopyStrategy ChoosePass(std::span<const Distribution> operands, const Distribution& to,
                        const DeviceProfile& device);

struct DotStrategy {
  bool a_rests = true;
  CopyStrategy pass;
};

// `turned` says that the operands' ops differ, so that each panel is copied once more.
DotStrategy ChooseDotStrategy(const Distribution& a, const Distribution& b, bool turned,
                              const DeviceProfile& device);

// The square that has a diagonal as its main one. Safe for any offset.
Rect DiagonalSquare(Shape shape, Index offset);

// The costs below count elements of double precision.
constexpr ScalarType Doubled(ScalarType type) { return Promote(type, ScalarType::kFloat64); }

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
