// Reads `Evaluate`, and the steps that are short spellings of it. The planner and the ranks both
// do.
#pragma once

#include <optional>
#include <string_view>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/expression/program.h"
#include "tilewise/v1/elements.pb.h"

namespace tilewise {

// The names of `Map`'s functions in an expression, in the order of v1::Function.
inline constexpr std::string_view kMapFunctions[] = {"conjugate", "real", "imag", "absolute",
                                                     "sqrt",      "exp",  "log",  "logistic"};
static_assert(std::size(kMapFunctions) == v1::Function_MAX);

constexpr bool FindsPosition(v1::Reduction reduction) {
  return reduction == v1::REDUCTION_ARGMAX || reduction == v1::REDUCTION_ARGMIN;
}

// These have no value without an element.
constexpr bool FindsExtreme(v1::Reduction reduction) {
  return reduction == v1::REDUCTION_MAX || reduction == v1::REDUCTION_MIN ||
         FindsPosition(reduction);
}

struct StepExpression {
  // The output's elements, or the terms that are reduced.
  Program program;
  ScalarType output_type = ScalarType::kFloat64;
  v1::Reduction reduction = v1::REDUCTION_UNSPECIFIED;
  std::optional<int> axis;
  // Then applied to the output's diagonal.
  std::optional<Program> diagonal;
  // The step fails unless these int64 terms, one for each negative power of an integer, are all 0.
  std::optional<Program> negative_powers;
  // Positions among complex terms take two passes. The first finds the best terms, and the second
  // the first 1 of this program, which has them as one more operand.
  std::optional<Program> matches;
};

// Takes the program's next operand, and returns its type. `label` names it in errors.
using TakeOperand =
    absl::FunctionRef<absl::StatusOr<ScalarType>(std::string_view label, const v1::Operand&)>;

absl::StatusOr<StepExpression> ExpressionOf(const v1::Evaluate& step, TakeOperand take);
absl::StatusOr<StepExpression> ExpressionOf(const v1::Combine& step, TakeOperand take);
absl::StatusOr<StepExpression> ExpressionOf(const v1::MultiplyElements& step, TakeOperand take);
absl::StatusOr<StepExpression> ExpressionOf(const v1::DivideElements& step, TakeOperand take);
absl::StatusOr<StepExpression> ExpressionOf(const v1::Map& step, TakeOperand take);
absl::StatusOr<StepExpression> ExpressionOf(const v1::Reduce& step, TakeOperand take);
absl::StatusOr<StepExpression> ExpressionOf(const v1::Vdot& step, TakeOperand take);

}  // namespace tilewise
