#include <array>

#include "core/status_macros.h"
#include "worker/linalg/arrays/diagonal.h"
#include "worker/linalg/arrays/elementwise.h"
#include "worker/linalg/arrays/reduce.h"
#include "worker/linalg/copy.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

using Kind = Formula::Kind;

absl::Status EvaluateOn(StepScope& scope, const Formula& formula, const auto&... operands) {
  const std::array<Operand, sizeof...(operands)> inputs{scope.operand(operands)...};
  return Evaluate(scope.ctx(), formula, inputs, scope.output(0));
}

absl::Status RunFill(const v1::Fill& fill, StepScope& scope) {
  RETURN_IF_ERROR(EvaluateOn(scope, {.kind = Kind::kConstant, .beta = FromProto(fill.value())}));
  if (fill.has_diagonal()) {
    UpdateDiagonal(scope.ctx(), {.kind = Kind::kConstant, .beta = FromProto(fill.diagonal())},
                   scope.output(0));
  }
  return scope.ctx().stream().status();
}

absl::Status RunRandom(const v1::Random& random, StepScope& scope) {
  const RandomDistribution distribution =
      random.law() == v1::LAW_UNIFORM ? RandomDistribution::kUniform : RandomDistribution::kNormal;
  return DrawRandom(scope.ctx(), random.seed(), distribution, scope.output(0));
}

absl::Status RunMakeDiagonal(const v1::MakeDiagonal& make, StepScope& scope) {
  return MakeDiagonal(scope.ctx(), scope.operand(make.a()), scope.output(0));
}

absl::Status RunTakeDiagonal(const v1::TakeDiagonal& take, StepScope& scope) {
  return TakeDiagonal(scope.ctx(), scope.operand(take.a()), take.offset(), scope.output(0));
}

absl::Status RunTriangle(const v1::TakeTriangle& take, StepScope& scope) {
  return KeepBand(scope.ctx(), {take.lower() ? Uplo::kLower : Uplo::kUpper, take.offset()},
                  scope.operand(take.a()), scope.output(0));
}

absl::Status RunCombine(const v1::Combine& combine, StepScope& scope) {
  const Coefficient alpha = combine.has_alpha() ? FromProto(combine.alpha()) : 1;
  const Coefficient beta = combine.has_beta() ? FromProto(combine.beta()) : 1;
  RETURN_IF_ERROR(combine.has_b()
                      ? EvaluateOn(scope, {Kind::kSum, alpha, beta}, combine.a(), combine.b())
                      : EvaluateOn(scope, {.alpha = alpha}, combine.a()));
  if (const Coefficient gamma = FromProto(combine.gamma()); gamma != 0.0) {
    UpdateDiagonal(scope.ctx(), {.beta = gamma}, scope.output(0));
  }
  return scope.ctx().stream().status();
}

absl::Status RunProduct(const v1::MultiplyElements& product, StepScope& scope) {
  return EvaluateOn(scope, {Kind::kProduct}, product.a(), product.b());
}

absl::Status RunQuotient(const v1::DivideElements& quotient, StepScope& scope) {
  return EvaluateOn(scope, {Kind::kQuotient}, quotient.a(), quotient.b());
}

absl::Status RunMap(const v1::Map& map, StepScope& scope) {
  // In the order of v1::Function.
  constexpr Kind kKinds[] = {Kind::kConjugate, Kind::kReal, Kind::kImag, Kind::kAbs,
                             Kind::kSqrt,      Kind::kExp,  Kind::kLog,  Kind::kLogistic};
  static_assert(std::size(kKinds) == v1::Function_MAX);
  return EvaluateOn(scope, {kKinds[map.function() - 1]}, map.a());
}

absl::Status RunConcatenate(const v1::Concatenate& concatenate, StepScope& scope) {
  const DistView whole = scope.output(0);
  const Cut cut = concatenate.axis() == 0 ? Cut::kRows : Cut::kCols;
  Index first = 0;
  for (const v1::Operand& message : concatenate.parts()) {
    const Operand& part = scope.operand(message);
    if (part.shape().empty()) continue;
    const Index count = Extent(part.shape(), cut);
    RETURN_IF_ERROR(
        Copy(scope.ctx(), part, whole.Sub(PanelRect(whole.shape(), cut, first, count))));
    first += count;
  }
  return absl::OkStatus();
}

absl::Status RunReduce(const v1::Reduce& reduce, StepScope& scope) {
  Context& ctx = scope.ctx();
  const Operand& a = scope.operand(reduce.a());
  const DistView to = scope.output(0);
  const v1::Reduction reduction = reduce.reduction();
  if (reduction == v1::REDUCTION_TRACE) return Trace(ctx, a, to);
  if (reduction == v1::REDUCTION_ONE_NORM) return LargestLine(ctx, Lines::kColumns, a, to);
  if (reduction == v1::REDUCTION_INFINITY_NORM) return LargestLine(ctx, Lines::kRows, a, to);
  const Measure measure = reduction == v1::REDUCTION_FROBENIUS_NORM ? Measure::kNorm
                          : reduction == v1::REDUCTION_MAX_NORM     ? Measure::kLargest
                                                                    : Measure::kSum;
  const auto divisor = [&](Index terms) {
    return reduction == v1::REDUCTION_MEAN ? static_cast<double>(terms) : 1;
  };
  if (!reduce.has_axis()) return ReduceAll(ctx, measure, divisor(a.shape().elements()), a, to);
  return reduce.axis() == 0
             ? ReduceLines(ctx, {measure, Lines::kColumns, divisor(a.shape().rows)}, a, to)
             : ReduceLines(ctx, {measure, Lines::kRows, divisor(a.shape().cols)}, a, to);
}

absl::Status RunVdot(const v1::Vdot& vdot, StepScope& scope) {
  return Vdot(scope.ctx(), scope.operand(vdot.a()), scope.operand(vdot.b()), scope.output(0));
}

using Table = OperationTable<StepScope>;
const bool kRegistered = Table::Add(RunFill) && Table::Add(RunRandom) &&
                         Table::Add(RunMakeDiagonal) && Table::Add(RunTakeDiagonal) &&
                         Table::Add(RunTriangle) && Table::Add(RunCombine) &&
                         Table::Add(RunProduct) && Table::Add(RunQuotient) && Table::Add(RunMap) &&
                         Table::Add(RunConcatenate) && Table::Add(RunReduce) && Table::Add(RunVdot);

}  // namespace
}  // namespace tilewise
