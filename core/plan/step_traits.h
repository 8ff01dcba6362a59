// What the gateway must know of a step, so that it need not know any operation. Most operations
// have none of these traits, and do not appear in step_traits.cc.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/scalar.h"
#include "tilewise/v1/job.pb.h"

namespace tilewise {

// Paths under the data root. A step that reads files may give another result when it runs again.
std::vector<std::string> FilesRead(const v1::Step& step);
std::vector<std::string> FilesWritten(const v1::Step& step);

// Set for a step that changes a history in place: the version that the history must be at.
std::optional<int64_t> VersionBeforeChange(const v1::Step& step);

// Whether the step has more than one right result, so that two runs may differ beyond rounding: the
// factors of a rank-deficient matrix, or the vectors of equal singular values or eigenvalues.
bool IsAmbiguous(const v1::Step& step);

// A step whose one output equals the operand.
v1::Step StepThatCopies(const v1::Operand& operand);

// The default arithmetic and method follow rates and memory that differ from run to run, and the
// result of an ambiguous step follows them. So a step is stored with its plan's choices, if it has
// any. One that was stored with none runs natively, and an SVD by the direct method.
bool PlanHasChoices(const v1::Step& step, const v1::StepPlan& plan);
v1::Step StepToStore(v1::Step step, const v1::StepPlan& plan);
v1::Step StepToReplay(v1::Step stored);

// Spells out what a step's absent fields meant when state format 1 stored it, so that it gives the
// same result when it runs again. `type` is that of its first output.
void StateDefaultsOfFormat1(v1::Step& step, ScalarType type);

}  // namespace tilewise
