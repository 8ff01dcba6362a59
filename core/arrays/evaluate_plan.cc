// Plans `Evaluate`, and the steps that are short spellings of it.
#include <algorithm>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/arrays/elementwise_plan.h"
#include "core/arrays/expression_plan.h"
#include "core/status_macros.h"
#include "core/wire.h"

namespace tilewise {
namespace {

struct Operands {
  std::string Describe(size_t k) const {
    return absl::StrCat(labels[k], " is ", ToString(placed[k].distribution.shape()));
  }

  std::vector<PassOperand> placed;
  std::vector<std::string> labels;
};

absl::StatusOr<Shape> BroadcastShape(const Operands& operands) {
  Shape shape{1, 1};
  for (Index Shape::* size : {&Shape::rows, &Shape::cols}) {
    size_t decider = 0;
    for (size_t k = 0; k < operands.placed.size(); ++k) {
      const Index own = operands.placed[k].distribution.shape().*size;
      if (shape.*size == 1) {
        shape.*size = own;
        decider = k;
      } else if (own != 1 && own != shape.*size) {
        return absl::InvalidArgumentError(
            absl::StrCat(operands.Describe(decider), " and ", operands.Describe(k),
                         ", which do not broadcast; each size must be the other's, or 1"));
      }
    }
  }
  return shape;
}

// Of reducing the elements where they meet, in partial results.
Cost ReductionCost(v1::Reduction reduction, std::optional<int> axis, const Distribution& over,
                   const CopyStrategy& pass, const Distribution& output,
                   const DeviceProfile& device) {
  const Index panels = PanelCount(pass, over.shape());
  const auto of_rows = [&](Op turn, const Distribution& to) {
    const Distribution rows = over.After(turn);
    const bool lines_are_cut = panels > 1 && (pass.cut == Cut::kCols) == (turn == Op::kNone);
    // Each panel then gives each line a result, and these are sliced in turn.
    return RowReductionCost(rows, to, device) +
           Cost{0, lines_are_cut ? 2 * panels * rows.rows.MaxLocalSize() : 0};
  };
  if (axis) {
    const Op turn = axis == 0 ? Op::kTranspose : Op::kNone;
    return of_rows(turn, output.After(turn));
  }
  if (reduction == v1::REDUCTION_TRACE) {
    const Distribution square = over.Sub(DiagonalSquare(over.shape(), 0));
    return TotalCost(square, device) + Cost{0, square.rows.MaxLocalSize()};
  }
  if (!over.shape().empty() &&
      (reduction == v1::REDUCTION_ONE_NORM || reduction == v1::REDUCTION_INFINITY_NORM)) {
    const Op turn = reduction == v1::REDUCTION_ONE_NORM ? Op::kTranspose : Op::kNone;
    const Distribution sums = ColumnBeside(over.After(turn));
    return of_rows(turn, sums) + TotalCost(sums, device) + Cost{0, sums.rows.MaxLocalSize() + 2};
  }
  return TotalCost(over, device) + Cost{0, panels > 1 ? 2 * panels : 0};
}

// One pass that reduces, with partial results of the type `partial`.
void PlanReducingPass(v1::Reduction reduction, std::optional<int> axis, ScalarType partial,
                      std::span<const PassOperand> operands, Shape shape,
                      const Distribution& output, Planner& planner) {
  const PoolShape& pool = planner.pool();
  const Distribution over = MeetingPlace(operands, shape, pool);
  if (over.copies() < pool.grid.ranks()) planner.RequireAllRanks();
  const CopyStrategy pass = ChoosePass(operands, over, pool.device);
  const Cost merging = ReductionCost(reduction, axis, over, pass, output, pool.device);
  planner.SetAlgorithm(pass.cost.received > 0 ? "redistribute"
                       : merging.received > 0 ? "gather"
                                              : "local",
                       over, pass.panel_width);
  planner.AddPhase(kBytes, pass.cost + InBytes(merging, partial));
}

absl::Status PlanPowerCheck(const Operands& operands, Shape shape, Planner& planner) {
  RETURN_IF_ERROR(CheckShape(ScalarType::kInt64, shape));
  planner.AddHeldBytes(SizeOf(ScalarType::kInt64));
  PlanReducingPass(v1::REDUCTION_SUM, std::nullopt, ScalarType::kInt64, operands.placed, shape,
                   planner.pool().Distribute({1, 1}, Layout::kReplicated), planner);
  return absl::OkStatus();
}

absl::Status PlanReduction(const StepExpression& expression, const Operands& operands, Shape shape,
                           Planner& planner) {
  const ScalarType type = expression.output_type;
  const v1::Reduction reduction = expression.reduction;
  const std::optional<int> axis = expression.axis;
  RETURN_IF_ERROR(CheckShape(type, shape));
  const Shape reduced = !axis       ? Shape{1, 1}
                        : axis == 0 ? Shape{1, shape.cols}
                                    : Shape{shape.rows, 1};
  if (FindsExtreme(reduction) &&
      ((axis != 1 && shape.rows == 0) || (axis != 0 && shape.cols == 0))) {
    return absl::InvalidArgumentError(absl::StrCat(
        v1::Reduction_Name(reduction), " needs an element, but the size is ", ToString(shape)));
  }
  ASSIGN_OR_RETURN(const Distribution output, planner.AddOutput(type, reduced));
  const bool pairs =
      FindsPosition(reduction) || (reduction == v1::REDUCTION_PRODUCT && IsFloating(type));
  const ScalarType partial = pairs ? ScalarType::kComplex128 : Doubled(type);
  PlanReducingPass(reduction, axis, partial, operands.placed, shape, output, planner);
  if (expression.matches) {
    std::vector<PassOperand> with_best = operands.placed;
    with_best.push_back({expression.program.type(), output});
    planner.AddHeldBytes(Held(output) * SizeOf(expression.program.type()));
    PlanReducingPass(reduction, axis, partial, with_best, shape, output, planner);
  }
  planner.AllowHostMatrices();
  const Index terms =
      reduction == v1::REDUCTION_TRACE ? std::min(shape.rows, shape.cols) : shape.elements();
  planner.AddFlops(type, static_cast<double>(terms) * static_cast<double>(operands.placed.size()));
  return absl::OkStatus();
}

template <typename Step>
absl::Status Plan(const Step& step, Planner& planner) {
  constexpr bool kAnyTypes = std::is_same_v<Step, v1::Evaluate> || std::is_same_v<Step, v1::Reduce>;
  if (kAnyTypes) planner.AllowAllTypes();
  Operands operands;
  const auto take = [&](std::string_view label,
                        const v1::Operand& message) -> absl::StatusOr<ScalarType> {
    ASSIGN_OR_RETURN(const PlannedOperand operand, kAnyTypes
                                                       ? planner.Operand(label, message)
                                                       : planner.OperandOfSameType(label, message));
    operands.placed.push_back({operand.type, operand.distribution});
    operands.labels.emplace_back(label);
    return operand.type;
  };
  ASSIGN_OR_RETURN(const StepExpression expression, ExpressionOf(step, take));
  if (std::is_same_v<Step, v1::Vdot> &&
      operands.placed[0].distribution.shape() != operands.placed[1].distribution.shape()) {
    return absl::InvalidArgumentError(absl::StrCat(operands.Describe(0), " but ",
                                                   operands.Describe(1), "; the sizes must match"));
  }
  ASSIGN_OR_RETURN(const Shape shape, BroadcastShape(operands));
  if (expression.negative_powers) RETURN_IF_ERROR(PlanPowerCheck(operands, shape, planner));
  return expression.reduction == v1::REDUCTION_UNSPECIFIED
             ? PlanPass(planner, operands.placed, expression.output_type, shape)
             : PlanReduction(expression, operands, shape, planner);
}

using Table = OperationTable<Planner>;
const bool kRegistered = Table::Add(Plan<v1::Evaluate>) && Table::Add(Plan<v1::Combine>) &&
                         Table::Add(Plan<v1::MultiplyElements>) &&
                         Table::Add(Plan<v1::DivideElements>) && Table::Add(Plan<v1::Map>) &&
                         Table::Add(Plan<v1::Reduce>) && Table::Add(Plan<v1::Vdot>);

}  // namespace
}  // namespace tilewise
