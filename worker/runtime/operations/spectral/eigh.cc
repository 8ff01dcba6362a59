#include "worker/linalg/spectral/eigh.h"

#include "core/spectral/eigh_plan.h"
#include "core/status_macros.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/finite.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

// The triangle that the step names, or else the one that holds the entries. Collective.
absl::StatusOr<HermitianOperand> HermitianOf(Context& ctx, v1::HermitianPart part, const Operand& a,
                                             std::string_view name, bool definite) {
  if (part != v1::HERMITIAN_PART_UNSPECIFIED) {
    return HermitianOperand{a, part == v1::HERMITIAN_PART_LOWER ? Uplo::kLower : Uplo::kUpper,
                            name};
  }
  if (definite) return AsHermitian(ctx, a, name);
  ASSIGN_OR_RETURN(const double largest, LargestFinite(ctx, a, name, "it must be finite"));
  return AsHermitian(ctx, a, name, largest);
}

absl::Status ExecuteEigh(const v1::Eigh& eigh, StepScope& scope) {
  Context& ctx = scope.ctx();
  const EighMethod method = EighMethodOf(scope.plan());
  const Eigenpairs pairs{eigh.subset().first(), scope.output(0),
                         eigh.values_only() ? DistView{} : scope.output(1)};
  ASSIGN_OR_RETURN(const HermitianOperand a,
                   HermitianOf(ctx, eigh.triangle(), scope.operand(eigh.a()), "A", false));
  if (eigh.has_b_factor()) {
    return GeneralizedEigh(ctx, method, a, scope.operand(eigh.b_factor()), pairs);
  }
  if (!eigh.has_b()) return Eigh(ctx, method, a, pairs);
  ASSIGN_OR_RETURN(const HermitianOperand b,
                   HermitianOf(ctx, eigh.triangle(), scope.operand(eigh.b()), "B", true));
  ASSIGN_OR_RETURN(
      const Scratch l,
      ctx.Allocate(b.matrix.type(), ctx.pool().Distribute(b.matrix.shape(), Layout::kGrid)));
  RETURN_IF_ERROR(ctx.Stage("factor B", 0, 0.05, [&] { return Cholesky(ctx, b, l.view()); }));
  return ctx.Stage("", 0.05, 1, [&] { return GeneralizedEigh(ctx, method, a, {l.view()}, pairs); });
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteEigh);

}  // namespace
}  // namespace tilewise
