#include "worker/runtime/operations/verify.h"

#include <utility>

#include "core/plan/triangular.h"
#include "core/status_macros.h"
#include "worker/runtime/operations/fields.h"

namespace tilewise {
namespace {

// `test` takes the context, the roundoff of the step's products, and the step's first output.
absl::Status Report(bool wanted, StepScope& scope, const auto& test) {
  if (!wanted) return absl::OkStatus();
  const Operand result{scope.output(0)};
  const Precision used = std::exchange(scope.ctx().arithmetic().precision, {});
  ASSIGN_OR_RETURN(scope.residual(), test(scope.ctx(), used.Roundoff(result.type()), result));
  return absl::OkStatus();
}

}  // namespace

absl::Status Verify(const v1::Multiply& multiply, StepScope& scope) {
  return Report(
      multiply.verify(), scope, [&](Context& ctx, double roundoff, const Operand& result) {
        return verify::Product(ctx, roundoff, AlphaOf(multiply), scope.operand(multiply.a()),
                               scope.operand(multiply.b()), FromProto(multiply.beta()),
                               multiply.has_c() ? scope.operand(multiply.c()) : Operand(), result);
      });
}

absl::Status Verify(const v1::TriangularSolve& solve, StepScope& scope,
                    const TriangularOperand& a) {
  return Report(solve.verify(), scope, [&](Context& ctx, double roundoff, const Operand& x) {
    return verify::TriangularSolution(ctx, roundoff, SideOf(solve), a, AlphaOf(solve),
                                      scope.operand(solve.b()), x);
  });
}

absl::Status Verify(const v1::Cholesky& cholesky, StepScope& scope, const HermitianOperand& a) {
  return Report(cholesky.verify(), scope, [&](Context& ctx, double roundoff, const Operand& l) {
    return verify::CholeskyFactor(ctx, roundoff, a, l);
  });
}

absl::Status Verify(const v1::Solve& solve, StepScope& scope, const HermitianOperand& a) {
  return Report(solve.verify(), scope, [&](Context& ctx, double roundoff, const Operand& x) {
    return verify::DefiniteSolution(ctx, roundoff, a, scope.operand(solve.b()), x);
  });
}

absl::Status Verify(const v1::Solve& solve, StepScope& scope, const Scaling& scaling) {
  return Report(solve.verify(), scope, [&](Context& ctx, double roundoff, const Operand& x) {
    return verify::GeneralSolution(ctx, roundoff, scope.operand(solve.a()), scaling,
                                   scope.operand(solve.b()), x);
  });
}

absl::Status Verify(const v1::Qr& qr, StepScope& scope, const Reflectors& q, const Operand& tau) {
  return Report(qr.verify(), scope, [&](Context& ctx, double roundoff, const Operand& r) {
    return verify::QrFactors(ctx, roundoff, scope.operand(qr.a()), q, tau, r);
  });
}

absl::Status Verify(const v1::LeastSquares& solve, StepScope& scope,
                    const LeastSquaresProblem& problem, std::span<const double> residual_norms) {
  return Report(solve.verify(), scope, [&](Context& ctx, double roundoff, const Operand& x) {
    return verify::LeastSquaresSolution(ctx, roundoff, problem, residual_norms, x);
  });
}

}  // namespace tilewise
