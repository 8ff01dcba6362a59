#include "core/spectral/svd_plan.h"

#include "worker/linalg/spectral/truncated_svd.h"
#include "worker/linalg/verify/singular_triplets.h"
#include "worker/runtime/operations/fields.h"
#include "worker/runtime/operations/spectral/solver.h"

namespace tilewise {
namespace {

Triplets Outputs(const StepScope& scope) {
  if (scope.plan().outputs_size() == 1) return {scope.output(0)};
  return {scope.output(0), scope.output(1), scope.output(2)};
}

absl::Status ExecuteSvd(const v1::Svd& svd, StepScope& scope) {
  const Operand& a = scope.operand(svd.a());
  const Triplets found = Outputs(scope);
  RETURN_IF_ERROR(Svd(scope.ctx(), SvdSolverOf(scope), a, found));
  return Verify(svd, scope, verify::SingularTriplets, a, Operand{found.s}, Operand{found.u},
                Operand{found.vh});
}

absl::Status ExecuteTruncatedSvd(const v1::TruncatedSvd& svd, StepScope& scope) {
  const Operand& a = scope.operand(svd.a());
  return TruncatedSvd(scope.ctx(), SvdSolverOf(scope), a, SketchOf(svd, a.shape()), Outputs(scope));
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteSvd) &&
                         OperationTable<StepScope>::Add(ExecuteTruncatedSvd);

}  // namespace
}  // namespace tilewise
