#include "worker/linalg/spectral/eigh.h"

#include "core/spectral/eigh_plan.h"
#include "core/status_macros.h"
#include "worker/linalg/factor/cholesky.h"
#include "worker/linalg/verify/eigenpairs.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/hermitian.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status ExecuteEigh(const v1::Eigh& eigh, StepScope& scope) {
  Context& ctx = scope.ctx();
  const EighMethod method = EighMethodOf(scope.plan());
  Eigenpairs pairs{eigh.subset().first(), scope.output(0),
                   eigh.values_only() ? DistView{} : scope.output(1)};
  verify::Pencil pencil;
  ASSIGN_OR_RETURN(pencil.a, HermitianOf(ctx, eigh.triangle(), scope.operand(eigh.a()), "A",
                                         Definiteness::kAny));
  const ScalarType type = pencil.a.matrix.type();
  const Shape square = pencil.a.matrix.shape();
  Scratch vectors;
  if (eigh.values_only() && eigh.verify()) {
    ASSIGN_OR_RETURN(vectors,
                     ctx.Allocate(type, ctx.pool().Distribute({square.rows, pairs.w.shape().rows},
                                                              Layout::kGrid)));
    pairs.v = vectors.view();
  }
  Scratch l;
  const double factored = eigh.has_b() ? 0.05 : 0;
  if (eigh.has_b()) {
    ASSIGN_OR_RETURN(const HermitianOperand b,
                     HermitianOf(ctx, eigh.triangle(), scope.operand(eigh.b()), "B"));
    ASSIGN_OR_RETURN(l, ctx.Allocate(type, ctx.pool().Distribute(square, Layout::kGrid)));
    RETURN_IF_ERROR(ctx.Stage("factor B", 0, factored, [&] { return Cholesky(ctx, b, l.view()); }));
    pencil.b = b;
    pencil.l = Operand{l.view()};
  } else if (eigh.has_b_factor()) {
    pencil.l = scope.operand(eigh.b_factor());
  }
  RETURN_IF_ERROR(ctx.Stage("", factored, 1, [&] {
    return pencil.l ? GeneralizedEigh(ctx, method, pencil.a, *pencil.l, pairs)
                    : Eigh(ctx, method, pencil.a, pairs);
  }));
  if (!eigh.verify()) return absl::OkStatus();
  return ctx.Stage("verify", 1, 1, [&] {
    return Verify(eigh, scope, verify::EigenpairsOf, pencil, Operand{pairs.w}, Operand{pairs.v});
  });
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteEigh);

}  // namespace
}  // namespace tilewise
