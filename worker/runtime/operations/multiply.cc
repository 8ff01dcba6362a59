#include "core/status_macros.h"
#include "worker/linalg/copy.h"
#include "worker/linalg/factor/gram.h"
#include "worker/linalg/gemm.h"
#include "worker/runtime/operations/verify.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Execute(const v1::Multiply& multiply, StepScope& scope) {
  const Coefficient alpha = multiply.has_alpha() ? FromProto(multiply.alpha()) : 1;
  const Coefficient beta = FromProto(multiply.beta());
  const DistView product = scope.output(0);
  if (const std::optional<GramMethod> method = GramMethodNamed(scope.plan().algorithm())) {
    RETURN_IF_ERROR(Gram(scope.ctx(), *method, scope.plan().panel_width(), alpha,
                         scope.operand(multiply.a()), scope.operand(multiply.b()), product));
    if (beta == 0.0) return absl::OkStatus();
    return Add(scope.ctx(), beta, scope.operand(multiply.c()), 1, product);
  }
  if (beta != 0.0) RETURN_IF_ERROR(Add(scope.ctx(), beta, scope.operand(multiply.c()), 0, product));

  Stationary stationary = Stationary::kC;
  for (const Stationary other : {Stationary::kA, Stationary::kB}) {
    if (scope.plan().algorithm() == Name(other)) stationary = other;
  }
  return Gemm(scope.ctx(), stationary, scope.plan().panel_width(), alpha,
              scope.operand(multiply.a()), scope.operand(multiply.b()), beta != 0.0 ? 1 : 0,
              product);
}

absl::Status ExecuteAndVerify(const v1::Multiply& multiply, StepScope& scope) {
  RETURN_IF_ERROR(Execute(multiply, scope));
  return Verify(multiply, scope);
}

const bool kRegistered = OperationTable<StepScope>::Add(ExecuteAndVerify);

}  // namespace
}  // namespace tilewise
