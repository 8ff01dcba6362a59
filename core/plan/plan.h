// Plans a step: the one place that validates it. Pure and thread-safe.
#pragma once

#include <string_view>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "core/distribution.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise {

// Describes the whole matrix behind an operand's id, name or step output.
using OperandLookup = absl::FunctionRef<absl::StatusOr<MatrixSpec>(const v1::Operand&)>;

// Errors do not say which step of the job this is; the caller adds "step 2 (multiply): ".
absl::StatusOr<v1::StepPlan> PlanStep(const v1::Step& step, const PoolShape& pool,
                                      OperandLookup lookup);

// The field name of the step's operation, such as "multiply"; "empty" if it has none.
std::string_view OperationName(const v1::Step& step);

// The operands that are present in a step, whatever its operation.
std::vector<v1::Operand*> MutableOperands(v1::Step& step);

}  // namespace tilewise
