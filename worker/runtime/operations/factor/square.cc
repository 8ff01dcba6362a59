#include <optional>
#include <utility>
#include <vector>

#include "core/factor/blocking.h"
#include "core/product/emulation.h"
#include "core/status_macros.h"
#include "worker/linalg/columns.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/factor/condition.h"
#include "worker/linalg/factor/systems/definite.h"
#include "worker/linalg/factor/systems/determinant.h"
#include "worker/linalg/factor/systems/general.h"
#include "worker/linalg/product/large_product.h"
#include "worker/linalg/verify/verify.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/hermitian.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

double RcondOf(const auto& step, StepScope& scope) {
  return step.has_rcond() ? step.rcond() : kUsualRcond * Epsilon(scope.output(0).type());
}

absl::Status Factor(const v1::Cholesky& cholesky, StepScope& scope) {
  ASSIGN_OR_RETURN(const HermitianOperand a,
                   HermitianOf(scope.ctx(), cholesky.triangle(), scope.operand(cholesky.a()), "A"));
  RETURN_IF_ERROR(Cholesky(scope.ctx(), a, scope.output(0)));
  return Verify(cholesky, scope, verify::CholeskyFactor, a, Operand{scope.output(0)});
}

absl::Status FactorByLu(const v1::Lu& lu, StepScope& scope) {
  Context& ctx = scope.ctx();
  const Operand& a = scope.operand(lu.a());
  const DistView packed = scope.output(0);
  RETURN_IF_ERROR(RequireFinite(ctx, a, "A", "it must be finite"));
  RETURN_IF_ERROR(Copy(ctx, a, packed));
  // A tie between pivots depends on every bit, and a replay must break it the same way.
  TreatProductsAlike(ctx, a.type(),
                     TypicalUpdate(packed.distribution, LuPanelWidth(ctx.pool().device)));
  ASSIGN_OR_RETURN(const LuFactors factors, Lu(ctx, packed));
  RETURN_IF_ERROR(RequireFinite(ctx, {packed}, "the factorization",
                                "its elements overflow, so scale A down or use QR"));
  RETURN_IF_ERROR(StoreOrder(ctx, factors.order, scope.output(1)));
  return Verify(lu, scope, verify::LuFactorization, a, factors);
}

// Writes the first output.
absl::StatusOr<Scaling> SolveAndReport(const GeneralSystem& system, StepScope& scope) {
  ASSIGN_OR_RETURN(GeneralReport report, SolveGeneral(scope.ctx(), system, scope.output(0)));
  if (report.by_qr) scope.set_algorithm("qr");
  return std::move(report.scaling);
}

absl::Status Solve(const v1::Solve& solve, StepScope& scope) {
  const Operand& b = scope.operand(solve.b());
  const DistView x = scope.output(0);
  if (solve.positive_definite()) {
    ASSIGN_OR_RETURN(const HermitianOperand a,
                     HermitianOf(scope.ctx(), solve.triangle(), scope.operand(solve.a()), "A"));
    RETURN_IF_ERROR(SolvePositiveDefinite(scope.ctx(), a, b, RcondOf(solve, scope), x));
    return Verify(solve, scope, verify::DefiniteSolution, a, b, Operand{x});
  }
  const Operand& a = scope.operand(solve.a());
  ASSIGN_OR_RETURN(const Scaling scaling,
                   SolveAndReport({.a = a, .b = b, .rcond = RcondOf(solve, scope)}, scope));
  return Verify(solve, scope, verify::GeneralSolution, a, scaling, b, Operand{x});
}

absl::Status SolveByLu(const v1::LuSolve& solve, StepScope& scope) {
  const Operand& a = scope.operand(solve.lu().a());
  const Operand& b = scope.operand(solve.b());
  LuFactors factors{.lu = scope.operand(solve.lu().factors())};
  ASSIGN_OR_RETURN(factors.order, LoadOrder(scope.ctx(), scope.operand(solve.lu().permutation())));
  ASSIGN_OR_RETURN(const Scaling scaling,
                   SolveAndReport({a, b, std::move(factors), RcondOf(solve, scope)}, scope));
  return Verify(solve, scope, verify::GeneralSolution, a, scaling, b, Operand{scope.output(0)});
}

absl::Status SolveByCholesky(const v1::CholeskySolve& solve, StepScope& scope) {
  const Operand& l = scope.operand(solve.factor());
  const Operand& b = scope.operand(solve.b());
  RETURN_IF_ERROR(SolveWithCholesky(scope.ctx(), l, b, RcondOf(solve, scope), scope.output(0)));
  return Verify(solve, scope, verify::FactoredSolution, l, b, Operand{scope.output(0)});
}

absl::Status Invert(const v1::Inverse& inverse, StepScope& scope) {
  const Operand& a = scope.operand(inverse.a());
  const DistView x = scope.output(0);
  ASSIGN_OR_RETURN(const Scaling scaling,
                   SolveAndReport({.a = a, .rcond = RcondOf(inverse, scope)}, scope));
  if (!inverse.verify()) return absl::OkStatus();
  ASSIGN_OR_RETURN(const Scratch identity, scope.ctx().Allocate(x.type(), x.distribution));
  scope.ctx().stream().Fill(0, identity.local());
  FillDiagonal(scope.ctx(), 1, identity.view());
  return Verify(inverse, scope, verify::GeneralSolution, a, scaling, Operand{identity.view()},
                Operand{x});
}

absl::Status FindDeterminant(const v1::Determinant& determinant, StepScope& scope) {
  ASSIGN_OR_RETURN(
      const Determinant found,
      DeterminantOf(scope.ctx(), scope.operand(determinant.a()), determinant.verify()));
  if (found.by_qr) scope.set_algorithm("qr");
  scope.residual() = found.residual;
  Stream& stream = scope.ctx().stream();
  stream.Fill(found.value, scope.output(0).local);
  stream.Fill(found.sign, scope.output(1).local);
  stream.Fill(found.logarithm, scope.output(2).local);
  return stream.status();
}

using Table = OperationTable<StepScope>;
const bool kRegistered = Table::Add(Factor) && Table::Add(FactorByLu) && Table::Add(Solve) &&
                         Table::Add(SolveByLu) && Table::Add(SolveByCholesky) &&
                         Table::Add(Invert) && Table::Add(FindDeterminant);

}  // namespace
}  // namespace tilewise
