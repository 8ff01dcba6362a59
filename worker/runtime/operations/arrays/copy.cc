#include "worker/linalg/copy.h"

#include "core/status_macros.h"
#include "worker/runtime/step_scope.h"

namespace tilewise {
namespace {

absl::Status Execute(const v1::Copy& copy, StepScope& scope) {
  RETURN_IF_ERROR(Copy(scope.ctx(), scope.operand(copy.a()), scope.output(0)));
  if (copy.conjugate()) scope.ctx().stream().Conjugate(scope.output(0).local);
  return absl::OkStatus();
}

const bool kRegistered = OperationTable<StepScope>::Add(Execute);

}  // namespace
}  // namespace tilewise
