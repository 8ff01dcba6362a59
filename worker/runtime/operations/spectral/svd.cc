#include "core/spectral/svd_plan.h"

#include "worker/device/cpu/svd.h"
#include "worker/linalg/spectral/svd.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

Triplets Outputs(const StepScope& scope) {
  if (scope.plan().outputs_size() == 1) return {scope.output(0)};
  return {scope.output(0), scope.output(1), scope.output(2)};
}

absl::Status ExecuteSvd(const v1::Svd& svd, StepScope& scope) {
  return Svd(scope.ctx(), LapackSvd, scope.operand(svd.a()), Outputs(scope));
}

absl::Status ExecuteTruncatedSvd(const v1::TruncatedSvd& svd, StepScope& scope) {
  const Operand& a = scope.operand(svd.a());
  return TruncatedSvd(scope.ctx(), LapackSvd, a,
                      {SketchWidth(svd, a.shape()), PowerIterations(svd), svd.seed()},
                      Outputs(scope));
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteSvd) &&
                         OperationTable<StepScope>::Add(ExecuteTruncatedSvd);

}  // namespace
}  // namespace tilewise
