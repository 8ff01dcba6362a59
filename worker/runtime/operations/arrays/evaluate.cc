// Runs `Evaluate`, and the steps that are short spellings of it.
#include "absl/container/inlined_vector.h"
#include "core/arrays/expression_plan.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/diagonal.h"
#include "worker/linalg/arrays/elementwise.h"
#include "worker/linalg/arrays/reduce.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Execute(Context& ctx, const StepExpression& expression,
                     std::span<const Operand> operands, const DistView& to) {
  const Computed computed{expression.program, operands};
  switch (expression.reduction) {
    case v1::REDUCTION_UNSPECIFIED:
      RETURN_IF_ERROR(Evaluate(ctx, computed, to));
      if (expression.diagonal) UpdateDiagonal(ctx, *expression.diagonal, to);
      return ctx.stream().status();
    case v1::REDUCTION_TRACE:
      return Trace(ctx, operands[0], to);
    case v1::REDUCTION_ONE_NORM:
      return LargestLineSum(ctx, Lines::kColumns, computed, to);
    case v1::REDUCTION_INFINITY_NORM:
      return LargestLineSum(ctx, Lines::kRows, computed, to);
    default:
      break;
  }
  const Measure measure = expression.reduction == v1::REDUCTION_FROBENIUS_NORM ? Measure::kNorm
                          : expression.reduction == v1::REDUCTION_MAX_NORM     ? Measure::kLargest
                                                                               : Measure::kSum;
  const auto divisor = [&](Index terms) {
    return expression.reduction == v1::REDUCTION_MEAN ? static_cast<double>(terms) : 1;
  };
  const Shape shape = computed.shape();
  if (!expression.axis) return ReduceAll(ctx, measure, divisor(shape.elements()), computed, to);
  return expression.axis == 0
             ? ReduceLines(ctx, {measure, Lines::kColumns, divisor(shape.rows)}, computed, to)
             : ReduceLines(ctx, {measure, Lines::kRows, divisor(shape.cols)}, computed, to);
}

template <typename Step>
absl::Status RunExpression(const Step& step, StepScope& scope) {
  absl::InlinedVector<Operand, kMaxOperands> operands;
  const auto take = [&](std::string_view, const v1::Operand& message) {
    return absl::StatusOr<ScalarType>(operands.emplace_back(scope.operand(message)).type());
  };
  ASSIGN_OR_RETURN(const StepExpression expression, ExpressionOf(step, take));
  return Execute(scope.ctx(), expression, operands, scope.output(0));
}

using Table = OperationTable<StepScope>;
const bool kRegistered =
    Table::Add(RunExpression<v1::Evaluate>) && Table::Add(RunExpression<v1::Combine>) &&
    Table::Add(RunExpression<v1::MultiplyElements>) &&
    Table::Add(RunExpression<v1::DivideElements>) && Table::Add(RunExpression<v1::Map>) &&
    Table::Add(RunExpression<v1::Reduce>) && Table::Add(RunExpression<v1::Vdot>);

}  // namespace
}  // namespace tilewise
