// The steps that choose and move elements.
#include <algorithm>
#include <string>

#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"
#include "core/errors/cause.h"
#include "core/indexing/operands_plan.h"
#include "core/indexing/sort_bytes.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise::indexing {
namespace {

// Nothing else bounds the time of a Put whose slice has the step 0.
constexpr Index kMaxRepeats = Index{1} << 20;

bool Inside(const v1::Slice& slice, Index size) {
  if (slice.count() <= 0) return slice.count() == 0;
  if (slice.start() < 0 || slice.start() >= size) return false;
  if (slice.count() == 1) return true;
  const Index steps = slice.count() - 1;
  return slice.step() <= (size - 1 - slice.start()) / steps &&
         slice.step() >= -(slice.start() / steps);
}

absl::StatusOr<Pick> PlanPick(const v1::Selection& selection, std::string_view line, Index size,
                              Planner& planner) {
  if (selection.has_indices()) {
    const std::string label = absl::StrCat("the list of ", line, "s");
    ASSIGN_OR_RETURN(const PlannedOperand list, planner.Operand(label, selection.indices()));
    if (list.type != ScalarType::kInt64) {
      return WithCause(absl::InvalidArgumentError(
                           absl::StrCat(label, " is ", Name(list.type), "; indices must be int64")),
                       Cause::kIndex);
    }
    RETURN_IF_ERROR(CheckVector(label, list.shape()));
    planner.AddPhase(ScalarType::kInt64, {0, 1});
    return PickOf(selection, size, list.distribution);
  }
  if (const v1::Slice& slice = selection.slice(); !Inside(slice, size)) {
    return WithCause(absl::OutOfRangeError(absl::StrCat(
                         "the slice of ", slice.count(), " ", line, "s from ", slice.start(),
                         " in steps of ", slice.step(), " is out of bounds for the size ", size)),
                     Cause::kIndex);
  }
  return PickOf(selection, size, std::nullopt);
}

absl::StatusOr<Picks> PlanPicks(const auto& step, const PlannedOperand& a, Planner& planner) {
  Picks picks{.pointwise = step.pointwise()};
  ASSIGN_OR_RETURN(picks.rows, PlanPick(step.rows(), "row", a.shape().rows, planner));
  ASSIGN_OR_RETURN(picks.cols, PlanPick(step.cols(), "column", a.shape().cols, planner));
  if (picks.pointwise && picks.rows.count != picks.cols.count) {
    return WithCause(absl::InvalidArgumentError(absl::StrCat(
                         "there are ", picks.rows.count, " rows but ", picks.cols.count,
                         " columns; a pointwise selection needs as many of each")),
                     Cause::kIndex);
  }
  RETURN_IF_ERROR(CheckShape(a.type, picks.shape()));
  return picks;
}

absl::Status PlanTake(const v1::Take& take, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", take.a()));
  ASSIGN_OR_RETURN(const Picks picks, PlanPicks(take, a, planner));
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, picks.shape()));
  RETURN_IF_ERROR(Conclude(planner, "route", output,
                           TakeCost(a.type, a.distribution, picks, output, planner.pool())));
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

absl::Status CheckValues(Shape values, const Picks& picks) {
  const Shape shape = picks.shape();
  if ((values.rows != 1 && values.rows != shape.rows) ||
      (values.cols != 1 && values.cols != shape.cols)) {
    return absl::InvalidArgumentError(absl::StrCat("the values are ", ToString(values),
                                                   ", which does not broadcast to the ",
                                                   ToString(shape), " elements that are selected"));
  }
  const bool rows_repeat = picks.rows.step == 0 && (!picks.pointwise || picks.cols.step == 0);
  const Index repeats = (rows_repeat && values.rows == 1 ? shape.rows : 1) *
                        (picks.cols.step == 0 && values.cols == 1 ? shape.cols : 1);
  if (repeats <= kMaxRepeats) return absl::OkStatus();
  return absl::InvalidArgumentError(absl::StrCat("a slice with the step 0 puts one value ", repeats,
                                                 " times in one place; the limit is ",
                                                 kMaxRepeats));
}

absl::Status PlanPut(const v1::Put& put, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", put.a()));
  ASSIGN_OR_RETURN(const Picks picks, PlanPicks(put, a, planner));
  ASSIGN_OR_RETURN(const PlannedOperand values,
                   planner.OperandOfSameType("the matrix of values", put.values()));
  RETURN_IF_ERROR(CheckValues(values.shape(), picks));
  ASSIGN_OR_RETURN(const Distribution output, AddOutputBeside(planner, a.type, a.distribution));
  RETURN_IF_ERROR(
      Conclude(planner, "route", output,
               InSequence({InBytes(CopyCost(a.distribution, output), a.type),
                           PutCost(a.type, output, picks, values.distribution, planner.pool())})));
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

// Of reading or writing a stretch of a matrix's elements, row after row: its rows dealt whole, and
// a copy's four panels.
Cost FlatCost(const Distribution& a, const Distribution& to, Index stretch) {
  if (HeldWhole(a) && HeldWhole(to)) return {};
  return {2 * a.shape().elements() / a.grid().ranks(), 5 * stretch};
}

absl::Status PlanNonzero(const v1::Nonzero& nonzero, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", nonzero.a()));
  if (nonzero.count() < 0 || nonzero.count() > a.shape().elements()) {
    return absl::InvalidArgumentError(absl::StrCat("the count is ", nonzero.count(), " but A has ",
                                                   a.shape().elements(), " elements"));
  }
  ASSIGN_OR_RETURN(const Distribution output,
                   planner.AddOutput(ScalarType::kInt64, {nonzero.count(), 1}));
  const Index stretch = std::min(a.shape().elements(), TileElements(planner.pool()));
  const bool alone = HeldWhole(a.distribution) && HeldWhole(output);
  const Index mine = alone ? stretch : CeilDiv(stretch, output.grid().ranks());
  const Index dealt = alone ? 0 : mine + std::min(stretch, Held(output));
  return Conclude(planner, "redistribute", output,
                  InBytes(Holding(mine, {FlatCost(a.distribution, output, stretch)}), a.type) +
                      Cost{0, 8 * (mine + 1 + dealt) + ScanBytes(mine, planner.pool().device)});
}

absl::Status PlanReshape(const v1::Reshape& reshape, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", reshape.a()));
  const Shape shape{reshape.rows(), reshape.cols()};
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, shape));
  if (shape.elements() != a.shape().elements()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "cannot reshape the ", a.shape().elements(), " elements of a ", ToString(a.shape()),
        " matrix into ", ToString(shape), ", which has ", shape.elements()));
  }
  const Index stretch = std::min(shape.elements(), TileElements(planner.pool()));
  const bool direct =
      shape.cols == 1 || (a.shape().cols == 1 && FromProto(reshape.a().op()) == Op::kNone);
  return Conclude(
      planner, "redistribute", output,
      InBytes(Holding(direct ? 0 : stretch, {FlatCost(a.distribution, output, stretch)}), a.type));
}

absl::Status PlanRange(const v1::Range& range, Planner& planner) {
  planner.AllowAllTypes();
  ASSIGN_OR_RETURN(const Distribution output,
                   planner.AddOutput(ScalarType::kInt64, {range.count(), 1}));
  return Conclude(planner, "local", output, {});
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(PlanTake) && Table::Add(PlanPut) && Table::Add(PlanNonzero) &&
                         Table::Add(PlanReshape) && Table::Add(PlanRange);

}  // namespace
}  // namespace tilewise::indexing
