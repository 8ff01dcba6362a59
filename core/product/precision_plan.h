// Decides what a step's `precision` means for its large products.
#pragma once

#include "core/plan/planner.h"
#include "core/product/gemm_choice.h"
#include "core/wire.h"

namespace tilewise {

// A solver could not tell a singular matrix from the errors of a coarser arithmetic.
enum class Accuracy { kAny, kFull };

// Sets the plan's precision and adds the workspace for it. No local product of the step is larger
// than `largest`. Call it after the phases have been added.
void PlanPrecision(Planner& planner, ScalarType type, ProductSizes largest, Accuracy accuracy);

// The same for the updates of `matrix` by panels of the pool's factorizations.
void PlanUpdatePrecision(Planner& planner, ScalarType type, const Distribution& matrix,
                         Accuracy accuracy);

// Adds the workspace for residues in so many planes, whose tile is at most `tile`.
void PlanResidues(Planner& planner, ProductSizes lines, ProductSizes tile, int planes);

}  // namespace tilewise
