#include "core/expression/expression.h"
#include "core/status_macros.h"
#include "worker/linalg/arrays/diagonal.h"
#include "worker/linalg/arrays/elementwise.h"
#include "worker/linalg/copy.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status RunFill(const v1::Fill& fill, StepScope& scope) {
  const DistView to = scope.output(0);
  const auto always = [&](const v1::Number& number) {
    Expression value;
    return value.Compile(value.Convert(value.Number(FromProto(number)), to.type()));
  };
  RETURN_IF_ERROR(Evaluate(scope.ctx(), {always(fill.value())}, to));
  if (fill.has_diagonal()) UpdateDiagonal(scope.ctx(), always(fill.diagonal()), to);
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

using Table = OperationTable<StepScope>;
const bool kRegistered = Table::Add(RunFill) && Table::Add(RunRandom) &&
                         Table::Add(RunMakeDiagonal) && Table::Add(RunTakeDiagonal) &&
                         Table::Add(RunTriangle) && Table::Add(RunConcatenate);

}  // namespace
}  // namespace tilewise
