#include "core/cyclic/blas_plan.h"

#include "worker/linalg/cyclic/cyclic_blas.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Execute(const v1::Cyclic& cyclic, StepScope& scope) {
  const DistView result = scope.output(0);
  CyclicProblem problem{.routine = FromProto(cyclic.routine()),
                        .ring = {result.shape().rows, cyclic.oldest(), cyclic.next()},
                        .adjoint = cyclic.adjoint(),
                        .alpha = cyclic.has_alpha() ? FromProto(cyclic.alpha()) : 1,
                        .x = scope.operand(cyclic.x()),
                        .beta = FromProto(cyclic.beta())};
  if (cyclic.has_a()) problem.a = scope.operand(cyclic.a());
  if (cyclic.has_y()) problem.y = scope.operand(cyclic.y());
  return CyclicBlas(scope.ctx(), problem, result);
}

const bool kRegistered = OperationTable<StepScope>::Add(Execute);

}  // namespace
}  // namespace tilewise
