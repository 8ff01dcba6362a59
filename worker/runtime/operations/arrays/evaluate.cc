// Runs `Evaluate`, and the steps that are short spellings of it.
#include "absl/container/inlined_vector.h"
#include "core/arrays/expression_plan.h"
#include "core/expression/expression.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/diagonal.h"
#include "worker/linalg/arrays/elementwise.h"
#include "worker/linalg/arrays/reduce.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status RefuseNegativePowers(Context& ctx, const Computed& negative) {
  ASSIGN_OR_RETURN(
      const Scratch total,
      ctx.Allocate(ScalarType::kInt64, ctx.pool().Distribute({1, 1}, Layout::kReplicated)));
  RETURN_IF_ERROR(ReduceAll(ctx, Measure::kSum, 1, negative, total.view()));
  int64_t count = 0;
  ctx.stream().CopyToHost(total.local().data, &count, sizeof count);
  RETURN_IF_ERROR(ctx.stream().Synchronize());
  return count == 0 ? absl::OkStatus()
                    : ctx.Agree(absl::InvalidArgumentError(kNegativePowerMessage));
}

Measure MeasureOf(v1::Reduction reduction, ScalarType terms) {
  switch (reduction) {
    case v1::REDUCTION_FROBENIUS_NORM:
      return Measure::kNorm;
    case v1::REDUCTION_MAX_NORM:
      return Measure::kLargest;
    case v1::REDUCTION_MAX:
      return Measure::kMax;
    case v1::REDUCTION_MIN:
      return Measure::kMin;
    case v1::REDUCTION_ARGMAX:
      return IsComplex(terms) ? Measure::kMax : Measure::kArgMax;
    case v1::REDUCTION_ARGMIN:
      return IsComplex(terms) ? Measure::kMin : Measure::kArgMin;
    case v1::REDUCTION_PRODUCT:
      return IsFloating(terms) && !IsComplex(terms) ? Measure::kRealProduct : Measure::kProduct;
    default:
      return Measure::kSum;
  }
}

absl::Status Reduce(Context& ctx, const StepExpression& expression, Measure measure,
                    const Computed& computed, const DistView& to) {
  const auto divisor = [&](Index terms) {
    return expression.reduction == v1::REDUCTION_MEAN ? static_cast<double>(terms) : 1;
  };
  const Shape shape = computed.shape();
  if (!expression.axis) return ReduceAll(ctx, measure, divisor(shape.elements()), computed, to);
  return expression.axis == 0
             ? ReduceLines(ctx, {measure, Lines::kColumns, divisor(shape.rows)}, computed, to)
             : ReduceLines(ctx, {measure, Lines::kRows, divisor(shape.cols)}, computed, to);
}

absl::Status Execute(Context& ctx, const StepExpression& expression,
                     std::span<const Operand> operands, const DistView& to) {
  if (expression.negative_powers) {
    RETURN_IF_ERROR(RefuseNegativePowers(ctx, {*expression.negative_powers, operands}));
  }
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
  const ScalarType type = expression.program.type();
  const Measure measure = MeasureOf(expression.reduction, type);
  if (!expression.matches) return Reduce(ctx, expression, measure, computed, to);
  ASSIGN_OR_RETURN(const Scratch best, ctx.Allocate(type, to.distribution));
  RETURN_IF_ERROR(Reduce(ctx, expression, measure, computed, best.view()));
  absl::InlinedVector<Operand, kMaxInputs> with_best(operands.begin(), operands.end());
  with_best.push_back({best.view()});
  return Reduce(ctx, expression, Measure::kArgMax, {*expression.matches, with_best}, to);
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
