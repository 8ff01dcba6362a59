// Reductions, and the steps between a matrix and its diagonal.
#include "absl/strings/str_cat.h"
#include "core/arrays/passes.h"
#include "core/plan/planner.h"
#include "core/status_macros.h"

namespace tilewise {
namespace {

absl::Status PlanMakeDiagonal(const v1::MakeDiagonal& make, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", make.a()));
  if (a.shape().rows != 1 && a.shape().cols != 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("A is ", ToString(a.shape()), "; a diagonal must be one row or one column"));
  }
  const Index n = a.shape().elements();
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, {n, n}));
  planner.SetAlgorithm("broadcast", output, 0);
  planner.AllowHostMatrices();
  if (n > 0)
    planner.AddPhase(a.type, HoldingCost(a.distribution, BroadcastOver(output, a.shape())));
  return absl::OkStatus();
}

absl::Status PlanTakeDiagonal(const v1::TakeDiagonal& take, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", take.a()));
  const Distribution square = a.distribution.Sub(DiagonalSquare(a.shape(), take.offset()));
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(a.type, {square.rows.size, 1}));
  planner.SetAlgorithm("gather", square, GatheredRows(square));
  planner.AddPhase(a.type, GatherCost(square, output));
  planner.AllowHostMatrices();
  return absl::OkStatus();
}

absl::Status Check(const v1::Reduce& reduce) {
  const v1::Reduction reduction = reduce.reduction();
  if (reduction == v1::REDUCTION_UNSPECIFIED) {
    return absl::InvalidArgumentError("the reduction is missing; give one, such as REDUCTION_SUM");
  }
  if (!v1::Reduction_IsValid(reduction)) {
    return absl::InvalidArgumentError(absl::StrCat(reduction, " is not a known reduction"));
  }
  if (!reduce.has_axis()) return absl::OkStatus();
  if (reduction == v1::REDUCTION_TRACE || reduction == v1::REDUCTION_ONE_NORM ||
      reduction == v1::REDUCTION_INFINITY_NORM) {
    return absl::InvalidArgumentError(
        absl::StrCat(v1::Reduction_Name(reduction), " takes no axis; leave it out"));
  }
  if (reduce.axis() == 0 || reduce.axis() == 1) return absl::OkStatus();
  return absl::InvalidArgumentError(
      absl::StrCat("the axis is ", reduce.axis(), "; it must be 0 or 1, or be left out"));
}

// Of the largest sum of magnitudes in a row.
Cost LargestRowCost(const Distribution& a, const DeviceProfile& device) {
  const Distribution sums = ColumnBeside(a);
  const Cost rows = RowReductionCost(a, sums, device);
  const Cost total = TotalCost(sums, device);
  return {rows.received + total.received,
          sums.rows.MaxLocalSize() + rows.workspace + total.workspace};
}

absl::Status PlanReduce(const v1::Reduce& reduce, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand planned, planner.Operand("A", reduce.a()));
  RETURN_IF_ERROR(Check(reduce));
  const v1::Reduction reduction = reduce.reduction();
  const bool trace = reduction == v1::REDUCTION_TRACE;
  const bool norm = !trace && reduction != v1::REDUCTION_SUM && reduction != v1::REDUCTION_MEAN;
  const ScalarType type = norm ? RealType(planned.type) : planned.type;
  const Distribution a =
      trace ? planned.distribution.Sub(DiagonalSquare(planned.shape(), 0)) : planned.distribution;
  Shape shape{1, 1};
  if (reduce.has_axis()) shape = reduce.axis() == 0 ? Shape{1, a.cols.size} : Shape{a.rows.size, 1};
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(type, shape));

  const DeviceProfile& device = planner.pool().device;
  Cost cost = TotalCost(a, device);
  if (reduce.has_axis()) {
    const Op turn = reduce.axis() == 0 ? Op::kTranspose : Op::kNone;
    cost = RowReductionCost(a.After(turn), output.After(turn), device);
  } else if (trace) {
    cost.workspace += a.rows.MaxLocalSize();
  } else if (reduction == v1::REDUCTION_ONE_NORM && !a.shape().empty()) {
    cost = LargestRowCost(a.Transposed(), device);
  } else if (reduction == v1::REDUCTION_INFINITY_NORM && !a.shape().empty()) {
    cost = LargestRowCost(a, device);
  }
  planner.SetAlgorithm(cost.received == 0 ? "local" : "gather", a, 0);
  planner.AddPhase(Doubled(type), cost);
  planner.AllowHostMatrices();
  planner.AddFlops(type, static_cast<double>(trace ? a.rows.size : a.shape().elements()));
  return absl::OkStatus();
}

absl::Status PlanVdot(const v1::Vdot& vdot, Planner& planner) {
  ASSIGN_OR_RETURN(const PlannedOperand a, planner.Operand("A", vdot.a()));
  ASSIGN_OR_RETURN(const PlannedOperand b, planner.OperandOfSameType("B", vdot.b()));
  if (a.shape() != b.shape()) {
    return absl::InvalidArgumentError(absl::StrCat("A is ", ToString(a.shape()), " but B is ",
                                                   ToString(b.shape()), "; the sizes must match"));
  }
  RETURN_IF_ERROR(planner.AddOutput(a.type, {1, 1}).status());
  const DeviceProfile& device = planner.pool().device;
  const auto [a_rests, pass] = ChooseDotStrategy(
      a.distribution, b.distribution, FromProto(vdot.a().op()) != FromProto(vdot.b().op()), device);
  const Distribution& resting = a_rests ? a.distribution : b.distribution;
  const Index panels =
      a.shape().empty() ? 0 : CeilDiv(Extent(a.shape(), pass.cut), pass.panel_width);
  const Cost total = TotalCost(resting, device);
  planner.SetAlgorithm(pass.cost.received == 0 ? "gather" : "redistribute", resting,
                       pass.panel_width);
  planner.AddPhase(a.type, pass.cost);
  planner.AllowHostMatrices();
  planner.AddPhase(Doubled(a.type), {total.received, 0});
  planner.AddHeldBytes((panels + total.workspace) * SizeOf(Doubled(a.type)));
  planner.AddFlops(a.type, 2 * static_cast<double>(a.shape().elements()));
  return absl::OkStatus();
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(PlanMakeDiagonal) && Table::Add(PlanTakeDiagonal) &&
                         Table::Add(PlanReduce) && Table::Add(PlanVdot);

}  // namespace
}  // namespace tilewise
