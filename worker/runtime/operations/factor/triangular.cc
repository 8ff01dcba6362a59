#include "core/factor/triangular_plan.h"

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/str_format.h"
#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/structure.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

constexpr size_t kMaxKnownTriangles = 64;

TriangularOperand TriangleOf(const v1::Triangular& a, Uplo uplo, StepScope& scope) {
  return {scope.operand(a.matrix()), uplo, a.unit_diagonal() ? Diag::kUnit : Diag::kNonUnit};
}

// Finds the triangle if it is not named, and with an `rcond` requires it to be regular. Collective.
absl::StatusOr<Uplo> Examine(const v1::Triangular& a, std::optional<double> rcond,
                             StepScope& scope) {
  bool lower = a.lower();
  if (!a.has_lower()) {
    ASSIGN_OR_RETURN(lower, OnlyZeros(scope.ctx(), scope.operand(a.matrix()), Uplo::kUpper));
  }
  const Uplo uplo = lower ? Uplo::kLower : Uplo::kUpper;
  if (rcond) RETURN_IF_ERROR(RequireRegular(scope.ctx(), TriangleOf(a, uplo, scope), *rcond));
  return uplo;
}

// The same, but only once for a stored matrix, since that never changes.
absl::StatusOr<Uplo> ExamineOnce(const v1::Triangular& a, std::optional<double> rcond,
                                 StepScope& scope) {
  if (a.matrix().has_inline_matrix() || (a.has_lower() && !rcond)) return Examine(a, rcond, scope);
  // The message holds the window, the op, the triangle and the diagonal. Its id tells this matrix
  // from one that had the shard before.
  std::string question = absl::StrFormat("%a %s", rcond.value_or(-1), a.SerializeAsString());
  std::vector<KnownTriangle>& known = scope.input_shard(a.matrix()).triangles;
  const auto found = std::ranges::find(known, question, &KnownTriangle::question);
  // A step that was cancelled on some ranks may have left its finding on the others.
  double unknown = found == known.end() ? 1 : 0;
  Context& ctx = scope.ctx();
  RETURN_IF_ERROR(ctx.Wait(ctx.communicator().AllReduceHost({&unknown, 1}, Reduction::kMax)));
  if (unknown == 0) return found->uplo;
  ASSIGN_OR_RETURN(const Uplo uplo, Examine(a, rcond, scope));
  if (known.size() == kMaxKnownTriangles) known.erase(known.begin());
  known.push_back({std::move(question), uplo});
  return uplo;
}

// With α = 0 nothing of the matrix is read, so either triangle will do.
absl::StatusOr<TriangularOperand> CheckedTriangle(const auto& step, std::optional<double> rcond,
                                                  StepScope& scope) {
  if (AlphaOf(step) == 0.0) return TriangleOf(step.a(), Uplo::kUpper, scope);
  ASSIGN_OR_RETURN(const Uplo uplo, ExamineOnce(step.a(), rcond, scope));
  return TriangleOf(step.a(), uplo, scope);
}

absl::Status Sweep(TriangularAction action, const auto& step, const TriangularOperand& a,
                   StepScope& scope) {
  RETURN_IF_ERROR(Add(scope.ctx(), AlphaOf(step), scope.operand(step.b()), 0, scope.output(0)));
  if (AlphaOf(step) == 0.0) return absl::OkStatus();
  const bool a_rests = scope.plan().algorithm() == Name(Stationary::kA);
  return ApplyTriangle(scope.ctx(),
                       {a_rests ? Stationary::kA : Stationary::kB, scope.plan().panel_width()},
                       action, SideOf(step), a, scope.output(0));
}

absl::Status Multiply(const v1::TriangularMultiply& multiply, StepScope& scope) {
  ASSIGN_OR_RETURN(const TriangularOperand a, CheckedTriangle(multiply, std::nullopt, scope));
  return Sweep(TriangularAction::kMultiply, multiply, a, scope);
}

absl::Status Solve(const v1::TriangularSolve& solve, StepScope& scope) {
  const DistView x = scope.output(0);
  const double rcond = solve.has_rcond() ? solve.rcond() : Epsilon(x.type());
  ASSIGN_OR_RETURN(const TriangularOperand a, CheckedTriangle(solve, rcond, scope));
  RETURN_IF_ERROR(Sweep(TriangularAction::kSolve, solve, a, scope));
  RETURN_IF_ERROR(
      RequireFinite(scope.ctx(), {x}, "the solution", "it overflows, or the input is not finite"));
  return Verify(solve, scope, verify::TriangularSolution, SideOf(solve), a, AlphaOf(solve),
                scope.operand(solve.b()), Operand{x});
}

const bool kRegistered =
    OperationTable<StepScope>::Add(Multiply) && OperationTable<StepScope>::Add(Solve);

}  // namespace
}  // namespace tilewise
